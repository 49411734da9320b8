#include "ir/row_group.h"

#include <algorithm>

#include "ir/infer.h"

namespace tilewright {
namespace {

int independent_axes(const Op& op, const Type& written) {
  switch (op.kind()) {
    case OpKind::Reduce:
    case OpKind::ArgReduce:
    case OpKind::Scan:
    case OpKind::Argsort:
      return axis_of(op);
    default:
      return op.info->has(kElementwise) && !op.info->has(kReadsInto) ? written.rank() : 0;
  }
}

int64_t bytes_in(const Type& type) {
  return type.elements() == kDynamic ? INT64_MAX : type.elements() * bytes_of(type.dtype);
}

}  // namespace

bool RowGroup::admit(const Op& op) {
  const Value* written = op.into != nullptr ? op.into : op.result;
  if (!op.info->has(kComputes) || written->type.is_scalar() || size() == kMaxOps) return false;
  if (std::ranges::count(members_, written->producer) > 0) return false;
  const Type& type = written->type;
  Shape rows(type.shape.begin(), type.shape.begin() + independent_axes(op, type));
  if (size() > 0) {
    if (type.rank() != rank_) return false;
    rows.erase(std::ranges::mismatch(rows, rows_).in1, rows.end());
  }
  if (std::ranges::all_of(rows, [](int64_t extent) { return extent == 1; })) return false;
  rows_ = rows;
  rank_ = type.rank();
  widest_bytes_ = std::max({widest_bytes_, bytes_in(type), bytes_in(op.operands[0]->type)});
  members_.push_back(&op);
  return true;
}

}  // namespace tilewright
