#pragma once

#include <cstddef>

#include "reference/gemm.h"

namespace tilewright::simd {

/// Room for all of a problem's `b` in packed form, aligned to 64 bytes. Once filled, it serves any problem that differs
/// only in its rows, its `c` and the elements of its `a`.
struct Panels {
  std::byte* data = nullptr;
  bool is_filled = false;
};

struct GemmKernels {
  /// Gives the bits that `reference::gemm` does, NaN payloads aside. The depth must not be 0.
  /// `kept` may be null. Otherwise it is used if it is filled, and else filled if the values allow.
  void (*gemm)(const Gemm& problem, std::byte* workspace, Panels* kept);
  /// Enough for any problem. The workspace is aligned to 64 bytes.
  size_t workspace_bytes;
  /// The size of the problem's `Panels`, or 0 if it takes none. Null if no problem does.
  size_t (*panel_bytes)(const Gemm& problem);
};

}  // namespace tilewright::simd
