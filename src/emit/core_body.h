#pragma once

#include <vector>

#include "emit/function.h"

namespace tilewright::emit {

/// Writes one op, with those that it holds.
void emit_op(DeviceFunction& function, const Op& op);

/// Writes one region of a `cores` op, under the macro that selects its kind of core.
void emit_core(DeviceFunction& function, const Region& region, Core core, std::vector<Note>& warnings);

}  // namespace tilewright::emit
