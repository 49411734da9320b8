#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "numeric/scalar.h"

namespace tilewright {

/// The spelling of a constant in IR text, without its dtype. It keeps every bit: an unusual NaN is in hexadecimal.
std::string literal_text(Scalar value, DType dtype);

/// The dtype that a spelling has when none is given: bool, i64 or f32.
DType implied_dtype(std::string_view literal);

/// Empty if the spelling is malformed or outside the dtype's range. Floats round to nearest.
std::optional<Scalar> parse_literal(std::string_view literal, DType dtype);

}  // namespace tilewright
