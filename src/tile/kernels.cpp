#include "tile/kernels.h"

#include "reference/kernels.h"

namespace tilewright {

BlockKernel Kernels::map(Function function, DType working) const {
  return reference::map_kernel(function, working);
}
BlockKernel Kernels::select(int64_t element_bytes) const { return reference::select_kernel(element_bytes); }
BlockKernel Kernels::copy(int64_t element_bytes) const { return reference::copy_kernel(element_bytes); }
CastKernel Kernels::cast(const Cast& cast) const { return reference::cast_kernel(cast); }
ReduceKernel Kernels::reduce(Function function, DType working) const {
  return reference::reduce_kernel(function, working);
}

}  // namespace tilewright
