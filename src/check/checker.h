#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "check/findings.h"
#include "ir/chip.h"
#include "vm/observer.h"

namespace tilewright::check {

struct CheckOptions {
  /// Positions of the parameters that hold nothing when the launch begins.
  std::vector<size_t> undefined;
  /// Positions of those whose contents do not matter when it ends.
  std::vector<size_t> scratch;
  bool keeps_scratch = false;  ///< The top of UB belongs to PTO-ISA.
  bool finds_nan = false;
};

/// Judges one launch of `kernel`, which `prepare_stage` has seen.
class Checker : public vm::Observer {
 public:
  /// Adds what stopped the launch to the findings, if it is of a kind that is reported.
  virtual void fail(const Diagnostic& failure) = 0;
};

std::unique_ptr<Checker> make_checker(const Kernel& kernel, const Chip& chip, CheckOptions options, Findings& findings);

}  // namespace tilewright::check
