#pragma once

#include <cstddef>
#include <vector>

#include "ir/ir.h"

namespace tilewright {

/// A run of ops that share their leading axes and treat each row along them apart from the others, so that all
/// of them can be applied to one strip of rows before the next.
class RowGroup {
 public:
  static constexpr size_t kMaxOps = 48;

  /// Adds the op, unless that would leave the group without rows to divide, or it writes into a result of the group.
  bool admit(const Op& op);

  [[nodiscard]] const std::vector<const Op*>& members() const { return members_; }
  [[nodiscard]] size_t size() const { return members_.size(); }
  /// How many leading axes make the rows.
  [[nodiscard]] int row_axes() const { return static_cast<int>(rows_.size()); }
  /// The bytes of the largest view that an op works through, or `INT64_MAX` if that is not known yet.
  [[nodiscard]] int64_t widest_bytes() const { return widest_bytes_; }

 private:
  std::vector<const Op*> members_;
  int rank_ = 0;
  Shape rows_;
  int64_t widest_bytes_ = 0;
};

}  // namespace tilewright
