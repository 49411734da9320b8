#pragma once

#include <cstddef>

namespace tilewright {

/// Borrows uninitialised memory from this thread's stack of scratch buffers until the end of the scope.
/// Borrowers may nest, and each keeps its address. Buffers only grow, so a repeated op does not allocate.
/// A coroutine must not yield while it holds one.
class Scratch {
 public:
  static constexpr size_t kAlignment = 64;

  explicit Scratch(size_t bytes);
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  [[nodiscard]] std::byte* data() const { return data_; }
  template <typename T>
  [[nodiscard]] T* as() const {
    return reinterpret_cast<T*>(data_);
  }

 private:
  std::byte* data_;
};

}  // namespace tilewright
