#pragma once

#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "ir/ir.h"

namespace tilewright {

/// A value, or a literal that takes the dtype that its place calls for.
using Operand = std::variant<Value*, bool, int64_t, double>;

/// The dtype that an operand has before any conversion. Literals are bool, i64 or f64.
DType own_dtype(const Operand& operand);
/// The value of a literal, in its own dtype.
Scalar literal_bits(const Operand& literal);

/// For each operand, the dtype to convert it to. Scalars follow the views beside them, and promote among
/// themselves as in C. Views are never converted, and nor is what the op's type rule should refuse.
std::vector<DType> wanted_dtypes(const OpInfo& info, const std::vector<Operand>& operands, const Value* into);

}  // namespace tilewright
