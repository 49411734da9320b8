#pragma once

#include <optional>
#include <vector>

#include "numeric/function.h"
#include "reference/kernel.h"
#include "tile/kernels.h"
#include "tile/transfer.h"

namespace tilewright {

/// Runs an elementwise kernel on blocks of any strides and stored dtypes. What the kernel cannot use in place
/// is widened or gathered before it, and narrowed or scattered after it, a piece at a time.
class Pipeline {
 public:
  static Pipeline map(const Kernels& kernels, Function function, DType dtype);
  static Pipeline select(const Kernels& kernels, DType dtype);
  static Pipeline cast(const Kernels& kernels, const Cast& cast);

  void operator()(const Block& block) const;

  /// The kernel, if it needs no help with this block, and else null.
  [[nodiscard]] BlockKernel bare_kernel(const Block& block) const { return fits_kernel(block) ? kernel_ : nullptr; }

 private:
  Pipeline(std::vector<Transfer> inputs, Transfer output);

  [[nodiscard]] bool fits_kernel(const Block& block) const;
  void run_kernel(const Block& block) const;
  void run_piece(Block piece, std::byte* buffers) const;

  std::vector<Transfer> inputs_;
  Transfer output_;
  BlockKernel kernel_ = nullptr;
  std::optional<Transfer> conversion_;  ///< Stands in for the kernel in a cast.
};

}  // namespace tilewright
