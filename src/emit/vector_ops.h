#pragma once

#include "emit/tiles.h"

/// The vector unit's instructions. They refuse views that are not tiles.
namespace tilewright::emit {

// vector_ops.cpp
/// Any op that works within UB.
void emit_instructions(DeviceFunction& function, const Op& op);
/// Writes the valid box of `to`, as a step of `op`, and waits for that.
void copy_tile(DeviceFunction& function, const Op& op, const Matrix& to, const Matrix& from);

// axis_ops.cpp
void emit_gather(DeviceFunction& function, const Op& op);
void emit_scan(DeviceFunction& function, const Op& op);
void emit_sort(DeviceFunction& function, const Op& op);

// detours.cpp
/// As `copy_tile`, but the scalar unit takes over where that would refuse.
void copy_within_ub(DeviceFunction& function, const Op& op, const Matrix& to, const Matrix& from);

}  // namespace tilewright::emit
