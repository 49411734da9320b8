#pragma once

#include <cstddef>
#include <cstdint>

#include "numeric/function.h"
#include "reference/kernel.h"

// The portable kernels. They cover every case that the op table allows, and define its result.
namespace tilewright::reference {

/// On a working dtype.
BlockKernel map_kernel(Function function, DType working);
/// `in[0]` holds bools, which choose between `in[1]` and `in[2]`.
BlockKernel select_kernel(int64_t element_bytes);
/// Allows any strides in `in[0]` and `out`.
BlockKernel copy_kernel(int64_t element_bytes);
CastKernel cast_kernel(const Cast& cast);
/// `function` is `Add`, `Mul`, `Min` or `Max`.
ReduceKernel reduce_kernel(Function function, DType working);

/// Turns a dense line of `count` elements, which may be none, into another.
using LineKernel = void (*)(const std::byte* in, int64_t count, std::byte* out);

/// `function` is `Add` or `Mul`.
LineKernel scan_kernel(Function function, DType working);
/// `function` is `Min` or `Max`. A NaN beats every number.
LineKernel arg_reduce_kernel(Function function, DType working);
/// Works in `out`, which is aligned and has `kSortBytesPerElement` for each element.
LineKernel argsort_kernel(bool descending, DType working);
inline constexpr int64_t kSortBytesPerElement = 32;

void pack_bits(const std::byte* in, int64_t count, std::byte* out);
void unpack_bits(const std::byte* in, int64_t count, std::byte* out);

}  // namespace tilewright::reference
