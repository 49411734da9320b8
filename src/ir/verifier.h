#pragma once

#include <optional>

#include "ir/ir.h"

namespace tilewright {

/// Checks structure, that each value is visible where it is used, and every type rule. Throws `Error`.
void verify(const Kernel& kernel);

// The parts of `verify` that IR text can break, for the parser to apply as it reads.

void verify_parameter(const Value& parameter, const Location& location);
/// Checks all but the op's result and regions, and gives the type that the result must have.
std::optional<Type> verify_op(const Op& op);

}  // namespace tilewright
