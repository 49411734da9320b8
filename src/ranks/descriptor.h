#pragma once

#include <unistd.h>

#include <cerrno>
#include <string>
#include <system_error>
#include <utility>

#include "numeric/fault.h"

namespace tilewright::ranks {

/// Owns a file descriptor, or nothing if it is negative.
class Descriptor {
 public:
  explicit Descriptor(int owned = -1) : number_(owned) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  [[nodiscard]] int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_;
};

/// Throws `Fault`, with the cause from `errno`, unless a system call succeeded.
inline void require_system(bool succeeded, const char* action) {
  if (succeeded) return;
  const std::string cause = std::generic_category().message(errno);
  throw Fault(std::string("cannot ") + action + ": " + cause,
              "check this process's limits on open files and address space (`ulimit -a`)");
}

}  // namespace tilewright::ranks
