#include "ranks/meeting.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <thread>

#include "ir/diagnostic.h"
#include "ranks/process_watch.h"

namespace tilewright::ranks {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kPause = 5ms;

/// A message that carries one file descriptor.
struct Envelope {
  char byte = 0;
  iovec payload{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr message{.msg_iov = &payload, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
};

Descriptor open_socket() {
  Descriptor opened(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  require_system(static_cast<bool>(opened), "open a socket to meet the other ranks");
  return opened;
}

bool becomes_readable(const Descriptor& socket) {
  pollfd watched{.fd = socket.get(), .events = POLLIN};
  return ::poll(&watched, 1, kPause.count()) > 0;
}

// An abstract socket has no permissions of its own.
bool is_same_user(const Descriptor& connection) {
  ucred peer{};
  socklen_t size = sizeof(peer);
  return getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
}

void send_file(const Descriptor& connection, int file) {
  Envelope envelope;
  cmsghdr* header = CMSG_FIRSTHDR(&envelope.message);
  *header = {.cmsg_len = CMSG_LEN(sizeof(file)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  std::memcpy(CMSG_DATA(header), &file, sizeof(file));
  sendmsg(connection.get(), &envelope.message, MSG_NOSIGNAL);  // If this fails, the guest asks again.
}

Descriptor receive_file(const Descriptor& connection) {
  Envelope envelope;
  int file = -1;
  if (recvmsg(connection.get(), &envelope.message, MSG_CMSG_CLOEXEC) == 1) {
    if (cmsghdr* header = CMSG_FIRSTHDR(&envelope.message)) std::memcpy(&file, CMSG_DATA(header), sizeof(file));
  }
  return Descriptor(file);
}

class Meeting {
 public:
  Meeting(const Invitation& invitation, const Poll& poll) : invitation_(invitation), poll_(poll) {
    const std::string name = concat("tilewright/", geteuid(), '/', std::hash<std::string>{}(invitation.key));
    name.copy(&address_.sun_path[1], sizeof(address_.sun_path) - 1);
  }

  std::shared_ptr<Segment> attend() {
    while (!try_to_host() && !try_to_visit()) pause();
    Board& board = segment_->board();
    take_seat(board);
    try {
      await_the_rest(board);
    } catch (...) {
      Notice& notice = board.seats[invitation_.rank].notice;
      notice.failure.assign("it stopped waiting for the others to arrive");
      notice.presence = Presence::Failed;
      throw;
    }
    return segment_;
  }

 private:
  [[nodiscard]] const sockaddr* address() const { return reinterpret_cast<const sockaddr*>(&address_); }
  [[nodiscard]] bool is_overdue() const { return Clock::now() - last_arrival_ > invitation_.patience; }

  void pause() const {
    if (poll_) poll_();
    if (is_overdue()) {
      throw Fault("the rank that arrived first does not answer", "check whether its process is stopped");
    }
    std::this_thread::sleep_for(1ms);
  }

  bool try_to_host() {
    Descriptor listener = open_socket();
    if (bind(listener.get(), address(), sizeof(address_)) != 0) {
      require_system(errno == EADDRINUSE, "name a socket to meet the other ranks");
      return false;
    }
    require_system(listen(listener.get(), kMaxRanks) == 0, "wait for the other ranks");
    segment_ = std::make_shared<Segment>(invitation_.ranks, invitation_.heap_bytes);
    listener_ = std::move(listener);
    return true;
  }

  bool try_to_visit() {
    const Descriptor connection = open_socket();
    if (connect(connection.get(), address(), sizeof(address_)) != 0 || !is_same_user(connection)) return false;
    while (!becomes_readable(connection)) pause();
    Descriptor file = receive_file(connection);
    if (file) segment_ = std::make_shared<Segment>(std::move(file));
    return segment_ != nullptr;
  }

  void take_seat(Board& board) const {
    const int rank = invitation_.rank;
    if (board.ranks != invitation_.ranks || board.heap_bytes != invitation_.heap_bytes) {
      board.condemn(
          concat("rank ", rank, " asks for ", invitation_.ranks, " ranks with heaps of ", invitation_.heap_bytes,
                 " bytes, but the first to arrive asked for ", board.ranks, " with heaps of ", board.heap_bytes),
          "give every rank the same number of ranks and the same heap size");
    }
    int32_t holder = 0;
    if (!board.seats[rank].process.compare_exchange_strong(holder, getpid())) {
      board.condemn(concat("processes ", holder, " and ", getpid(), " both claim to be rank ", rank),
                    "give each rank its own number");
    }
    ++board.arrivals;
  }

  void await_the_rest(Board& board) {
    ProcessWatch watch;
    Doorbell& doorbell = board.seats[invitation_.rank].doorbell;
    for (int seen = 0; !board.complete;) {
      if (const int arrivals = board.arrivals; std::exchange(seen, arrivals) != arrivals) last_arrival_ = Clock::now();
      if (listener_ && seen >= invitation_.ranks_here) {
        listener_ = Descriptor();
        board.complete = true;
        board.ring_all();
        return;
      }
      if (poll_) poll_();
      watch.look(board);
      board.check_verdict();
      if (is_overdue()) give_up(board);
      if (!listener_) {
        const uint32_t armed = doorbell.arm();
        if (!board.complete) doorbell.sleep(armed, 10 * kPause);
      } else if (becomes_readable(listener_)) {
        const Descriptor guest(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
        if (guest && is_same_user(guest)) send_file(guest, segment_->file());
      }
    }
  }

  [[noreturn]] void give_up(Board& board) const {
    std::string missing;
    for (int rank = 0; rank < board.ranks; ++rank) {
      if (board.seats[rank].process == 0) missing += concat(missing.empty() ? "" : ", ", rank);
    }
    board.condemn(concat("only ", board.arrivals.load(), " of ", invitation_.ranks_here,
                         " ranks arrived, and no more in ", invitation_.patience.count(), " s; missing: ", missing),
                  "start every rank from one parent process, with the same address; for ranks on several hosts, "
                  "use `tilewright run --multi-host`; for slow starters, raise TILEWRIGHT_JOIN_TIMEOUT");
  }

  const Invitation& invitation_;
  const Poll& poll_;
  sockaddr_un address_{.sun_family = AF_UNIX};
  Clock::time_point last_arrival_ = Clock::now();
  Descriptor listener_;
  std::shared_ptr<Segment> segment_;
};

}  // namespace

void check_seat(int rank, int ranks, int64_t heap_bytes) {
  check_world(ranks, heap_bytes);
  if (rank < 0 || rank >= ranks) {
    throw Fault(concat("there is no rank ", rank, " in a world of ", ranks),
                concat("number the ranks from 0 to ", ranks - 1));
  }
}

std::shared_ptr<Segment> meet(const Invitation& invitation, const Poll& poll) {
  check_seat(invitation.rank, invitation.ranks, invitation.heap_bytes);
  if (invitation.ranks_here > 1) return Meeting(invitation, poll).attend();
  auto segment = std::make_shared<Segment>(invitation.ranks, invitation.heap_bytes);
  segment->board().seats[invitation.rank].process = getpid();
  return segment;
}

}  // namespace tilewright::ranks
