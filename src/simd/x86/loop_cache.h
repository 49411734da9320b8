#pragma once

#include <span>

#include "simd/fused.h"

namespace tilewright::simd {

/// What `write_loop` gives. Like loops share their code, which lasts as long as the process.
/// Null if that failed, or the process has made its limit of code.
FusedKernel compile_for_x86(std::span<const Step> steps, int vector_bytes);

}  // namespace tilewright::simd
