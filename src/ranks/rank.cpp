#include "ranks/rank.h"

#include <thread>

#include "ir/diagnostic.h"

namespace tilewright::ranks {

Rank::Rank(std::shared_ptr<Segment> segment, int index)
    : segment_(std::move(segment)),
      board_(segment_->board()),
      index_(index),
      notice_(board_.seats[index].notice),
      waiting_(board_, index),
      allocator_(board_.heap_bytes) {}

std::vector<std::shared_ptr<Rank>> Rank::create(int ranks, int64_t heap_bytes) {
  const auto segment = std::make_shared<Segment>(ranks, heap_bytes);
  segment->board().arrivals = ranks;
  std::vector<std::shared_ptr<Rank>> world;
  for (int index = 0; index < ranks; ++index) {
    segment->board().seats[index].process = getpid();
    world.push_back(std::make_shared<Rank>(segment, index));
  }
  return world;
}

Rank::~Rank() { leave(); }

int64_t Rank::allocate(int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  return allocator_.allocate(bytes);
}

void Rank::free(int64_t offset) {
  const std::scoped_lock lock(mutex_);
  const int64_t bytes = allocator_.free(offset);
  segment_->discard(segment_->heap(index_) + offset, bytes);
}

void Rank::check_peer(int64_t peer) const {
  if (peer < 0 || peer >= count()) {
    throw Fault(concat("there is no rank ", peer, " in a world of ", count()),
                concat("name a peer from 0 to ", count() - 1));
  }
}

void Rank::check_present() const {
  if (notice_.presence != Presence::Here) {
    throw Fault(concat("rank ", index_, " has left its world"), "communicate before finalising, or initialise again");
  }
}

bool Rank::shares_host(int64_t peer) const {
  check_peer(peer);
  return board_.seats[peer].process != 0;
}

std::byte* Rank::locate(int64_t peer, int64_t offset, int64_t bytes) const {
  check_present();
  check_peer(peer);
  if (offset < 0 || bytes < 0 || bytes > heap_bytes() - offset) {
    throw Fault(
        concat(bytes, " bytes at offset ", offset, " lie outside the symmetric heap of ", heap_bytes(), " bytes"),
        "keep the transfer within a symmetric allocation");
  }
  return segment_->heap(static_cast<int>(peer)) + offset;
}

void Rank::check_cell(Cell cell) const {
  if ((cell.bytes != sizeof(int32_t) && cell.bytes != sizeof(int64_t)) || cell.offset % cell.bytes != 0) {
    throw Fault(concat("a signal cannot have ", cell.bytes, " bytes at offset ", cell.offset),
                "use an integer of 4 or 8 bytes, aligned to its size");
  }
}

std::byte* Rank::locate(int64_t peer, Cell cell) const {
  check_cell(cell);
  return locate(peer, cell.offset, cell.bytes);
}

std::span<std::byte> Rank::memory(int64_t peer, int64_t offset, int64_t bytes) const {
  if (!shares_host(peer)) throw Fault(concat("rank ", peer, " is on another host"), "reach it with put and get");
  return {locate(peer, offset, bytes), static_cast<size_t>(bytes)};
}

std::optional<int64_t> Rank::offset_of(const std::byte* address, int64_t bytes) const {
  const auto offset = reinterpret_cast<intptr_t>(address) - reinterpret_cast<intptr_t>(segment_->heap(index_));
  if (offset < 0 || bytes > heap_bytes() - offset) return std::nullopt;
  return offset;
}

void Rank::put(int64_t peer, int64_t offset, std::span<const std::byte> source) {
  std::byte* destination = locate(peer, offset, std::ssize(source));
  if (source.empty()) return;
  std::memmove(destination, source.data(), source.size());
  wake(peer);
}

void Rank::get(int64_t peer, int64_t offset, std::span<std::byte> destination) {
  const std::byte* source = locate(peer, offset, std::ssize(destination));
  if (destination.empty()) return;
  std::memmove(destination.data(), source, destination.size());
}

int64_t Rank::signal(int64_t peer, Cell cell, Update update, int64_t value) {
  const int64_t earlier = with_atomic(locate(peer, cell), cell.bytes, [&]<class T>(std::atomic_ref<T> atomic) {
    return update == Update::Add ? atomic.fetch_add(static_cast<T>(value)) : atomic.exchange(static_cast<T>(value));
  });
  wake(peer);
  return earlier;
}

int64_t Rank::compare_and_swap(int64_t peer, Cell cell, int64_t expected, int64_t desired) {
  const int64_t earlier = with_atomic(locate(peer, cell), cell.bytes, [&]<class T>(std::atomic_ref<T> atomic) {
    auto found = static_cast<T>(expected);
    atomic.compare_exchange_strong(found, static_cast<T>(desired));
    return found;
  });
  wake(peer);
  return earlier;
}

int64_t Rank::wait(Cell cell, Condition condition, std::optional<int> writer, std::string_view purpose,
                   const Poll& poll) {
  std::byte* address = locate(index_, cell);
  int64_t actual = 0;
  const auto ready = [&] {
    actual = read_cell(address, cell.bytes);
    return condition.holds_for(actual);
  };
  const auto describe = [&] {
    if (!purpose.empty()) return concat("waits for ", purpose);
    return concat("waits for the signal at offset ", cell.offset, ' ', condition.text());
  };
  if (!ready()) waiting_.until({ready, describe, [&](int rank) { return rank == writer; }}, poll);
  return actual;
}

void Rank::barrier(std::string_view purpose, const Poll& poll) {
  check_present();
  const uint64_t round = notice_.barriers + 1;
  const auto purpose_of = [&](int rank) { return board_.seats[rank].notice.purposes[round % 2].view(); };
  const auto is_late = [&](int rank) { return board_.seats[rank].notice.barriers < round; };
  notice_.purposes[round % 2].assign(purpose);
  notice_.barriers = round;
  int arrived = 0;
  const auto ready = [&] {
    while (arrived < count() && !is_late(arrived)) ++arrived;
    return arrived == count();
  };
  if (ready()) {
    board_.ring_all();
  } else {
    waiting_.until({ready, [&] { return concat("waits for the other ranks at ", purpose); }, is_late}, poll);
  }
  for (int rank = 1; rank < count(); ++rank) {
    if (purpose_of(rank) == purpose_of(0)) continue;
    throw Fault(
        concat("the ranks disagree: rank 0 is at ", purpose_of(0), ", but rank ", rank, " is at ", purpose_of(rank)),
        "every rank must make the same allocations and collective calls, in the same order");
  }
}

void Rank::depart(Presence presence, std::string_view reason) {
  const std::scoped_lock lock(mutex_);
  if (board_.seats[index_].process != getpid() || notice_.presence != Presence::Here) return;
  notice_.failure.assign(reason);
  ++board_.epoch;
  notice_.presence = presence;
}

HeapLock::HeapLock(Rank& rank, int64_t peer) : held_(rank.board_.seats[peer].heap_lock) {
  while (held_.exchange(1) != 0) {
    rank.waiting().check_world();
    std::this_thread::yield();
  }
}

HeapLock::~HeapLock() { held_ = 0; }

}  // namespace tilewright::ranks
