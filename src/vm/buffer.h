#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

namespace tilewright::vm {

/// The bytes that views of it may touch.
struct Buffer {
  std::byte* begin = nullptr;
  int64_t bytes = 0;
  bool global = true;             ///< Other cores may see it.
  bool counted = false;           ///< It came from `BufferRef::allocate`, and not from the caller.
  bool is_whole_storage = false;  ///< As in `ArrayArgument`.
  bool is_constant = false;       ///< Nothing writes it during the launch.
  std::atomic<int32_t> owners = 0;
  /// Of a counted buffer. A core's UB has all of the chip's, of which its placed buffers take the first `bytes`.
  int64_t reserved_bytes = 0;
  std::optional<std::byte> pending_fill;  ///< The rest is filled with this when an access first reaches it.

  [[nodiscard]] int64_t reachable_bytes() const { return counted ? reserved_bytes : bytes; }
};

/// Keeps a buffer alive. Freed buffers return to a per-thread pool, newest first, so that a chain of ops works
/// in a few cache-hot buffers and a loop allocates nothing after its first iteration.
class BufferRef {
 public:
  BufferRef() = default;
  explicit BufferRef(Buffer* buffer) : buffer_(buffer != nullptr && buffer->counted ? buffer : nullptr) {
    if (buffer_ != nullptr) buffer_->owners.fetch_add(1, std::memory_order_relaxed);
  }
  BufferRef(BufferRef&& other) noexcept : buffer_(std::exchange(other.buffer_, nullptr)) {}
  BufferRef& operator=(BufferRef&& other) noexcept {
    std::swap(buffer_, other.buffer_);
    return *this;
  }
  ~BufferRef() { reset(); }

  /// Throws `Fault` if the buffers alive would exceed the machine's memory.
  static BufferRef allocate(int64_t bytes, bool global, bool zeroed);

  void reset() {
    Buffer* buffer = std::exchange(buffer_, nullptr);
    if (buffer == nullptr) return;
    // A sole owner needs no locked instruction, which would wait for all earlier stores.
    auto& owners = buffer->owners;
    if (owners.load(std::memory_order_acquire) == 1 || owners.fetch_sub(1, std::memory_order_acq_rel) == 1)
      recycle(buffer);
  }
  [[nodiscard]] Buffer* get() const { return buffer_; }

 private:
  static void recycle(Buffer* buffer);

  Buffer* buffer_ = nullptr;
};

}  // namespace tilewright::vm
