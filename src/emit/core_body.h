#pragma once

#include <vector>

#include "emit/function.h"

namespace tilewright::emit {

/// Writes one op, with those that it holds.
void emit_op(DeviceFunction& function, const Op& op);

/// Finds the free bytes of UB and the panels of each buffer. Warns of buffers in PTO-ISA's scratch.
void survey_core(DeviceFunction& function, const Region& region, std::vector<Note>& warnings);

/// Writes one region of a `cores` op, under the macro that selects its kind of core.
void emit_core(DeviceFunction& function, const Region& region, Core core, std::vector<Note>& warnings);

}  // namespace tilewright::emit
