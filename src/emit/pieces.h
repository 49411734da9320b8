#pragma once

#include <functional>
#include <optional>
#include <string>

#include "emit/tiles.h"

/// What an op needs when it takes more than one instruction: loops, parts of views and temporaries.
namespace tilewright::emit {

/// Runs `body`. If that refuses, takes back its code and its temporaries, and gives the problem.
std::optional<std::string> attempt(DeviceFunction& function, const std::function<void()>& body);

/// Runs `body` for each multiple of `step` below `count`.
void in_steps(DeviceFunction& function, std::string_view name, const Index& count, int64_t step,
              const std::function<void(const Index&)>& body);

/// At most `size` elements of an axis. An axis of one element stands for all.
Matrix part_of(Matrix matrix, size_t axis, const Index& start, int64_t size);
/// One row or column, which is taken to be valid.
Matrix line_of(const Matrix& matrix, size_t axis, const Index& position);

/// Whether two views of UB have the same bytes at each index.
bool lies_at(const Matrix& first, const Matrix& second);
bool may_share_bytes(const Matrix& first, const Matrix& second);

/// Lets the vector unit finish, on the chips that do not order it themselves.
void fence(DeviceFunction& function);

/// A new buffer in UB with the shape and valid box of `model`, for this op alone. It may be in PTO-ISA's scratch
/// only if no other instruction runs while it holds data.
Matrix temporary(DeviceFunction& function, const Matrix& model, DType dtype, bool may_take_scratch = false);

}  // namespace tilewright::emit
