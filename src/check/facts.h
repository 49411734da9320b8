#pragma once

#include <array>
#include <cstdint>

#include "check/findings.h"

namespace tilewright::check {

/// What is known of an op before it runs. Working it out each time would cost more than a small op does.
struct Facts {
  /// A buffer that has an address, in bytes.
  struct Placement {
    int64_t address = -1;
    int64_t bytes = 0;
  };

  bool is_authored = false;  ///< The author chose its dtypes and tiles.
  bool is_only_modelled = false;
  bool may_poll = false;
  /// Its core's flags were all added for it, so no hazard on the chip is the author's.
  bool is_synchronised = false;
  std::array<Placement, kWritten + 1> placements;  ///< By operand.
};

/// `is_in_submitted_task` says that the op runs in a task of `pypto.language`.
Facts facts_of(const Op& op, bool is_in_submitted_task, bool may_poll);

}  // namespace tilewright::check
