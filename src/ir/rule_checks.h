#pragma once

#include <cstddef>
#include <string>

#include "ir/ir.h"
#include "numeric/fault.h"

/// The checks from which type rules are made. Each throws `Fault`, naming the op and the actual types.
namespace tilewright::infer {

void need_count(const Op& op, size_t count);
const Type& need_view(const Op& op, size_t index);
const Type& need_scalar(const Op& op, size_t index, DType dtype);
/// Operands `first` onward are exactly `groups` runs of `rank` integer scalars.
void need_indices(const Op& op, size_t first, int rank, int groups = 1);
/// The dtype is one that the op's row allows.
void need_allowed(const Op& op, DType dtype);
void need_same_dtype(const Op& op, DType first, DType second);

/// The shape that `rank` size operands from `first` give.
Shape shape_from(const Op& op, size_t first, int rank);
/// Whether two extents can be equal at run time.
bool may_equal(int64_t first, int64_t second);
/// As NumPy broadcasts.
Shape broadcast_shapes(const Op& op, const Shape& first, const Shape& second);
bool may_broadcast_to(const Shape& source, const Shape& target);
DType dtype_attribute(const Op& op);

}  // namespace tilewright::infer
