#pragma once

#include <stdexcept>
#include <string>
#include <utility>

namespace tilewright {

/// A mistake in a kernel, found by code that does not know the source line. Its caller adds the line.
class Fault : public std::runtime_error {
 public:
  Fault(const std::string& message, std::string remedy) : std::runtime_error(message), hint(std::move(remedy)) {}
  std::string hint;
};

}  // namespace tilewright
