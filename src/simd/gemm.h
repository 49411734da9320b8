#pragma once

#include <cstddef>

#include "reference/gemm.h"

namespace tilewright::simd {

struct GemmKernels {
  /// Gives the bits that `reference::gemm` does, NaN payloads aside. The depth must not be 0.
  void (*gemm)(const Gemm& problem, std::byte* workspace);
  /// Enough for any problem. The workspace is aligned to 64 bytes.
  size_t workspace_bytes;
};

}  // namespace tilewright::simd
