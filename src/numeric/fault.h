#pragma once

#include <stdexcept>
#include <string>
#include <utility>

#include "numeric/defect.h"

namespace tilewright {

/// A mistake in a kernel, found by code that does not know the source line. Its caller adds the line.
class Fault : public std::runtime_error {
 public:
  Fault(const std::string& message, std::string remedy, Defect its_defect = Defect::None)
      : std::runtime_error(message), hint(std::move(remedy)), defect(its_defect) {}
  std::string hint;
  Defect defect;
};

}  // namespace tilewright
