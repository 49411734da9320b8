#pragma once

#include <cstdint>
#include <string_view>

#include "numeric/function.h"
#include "reference/kernel.h"

namespace tilewright {

/// Picks an instruction set's kernel where it has one, and else the portable one. `reference/kernels.h` gives
/// the contracts.
class Kernels {
 public:
  explicit Kernels(std::string_view isa) : isa_(isa) {}

  [[nodiscard]] BlockKernel map(Function function, DType working) const;
  [[nodiscard]] BlockKernel select(int64_t element_bytes) const;
  [[nodiscard]] BlockKernel copy(int64_t element_bytes) const;
  [[nodiscard]] CastKernel cast(const Cast& cast) const;
  [[nodiscard]] ReduceKernel reduce(Function function, DType working) const;

 private:
  std::string_view isa_;
};

}  // namespace tilewright
