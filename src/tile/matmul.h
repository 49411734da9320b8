#pragma once

#include <memory>
#include <string_view>

#include "reference/gemm.h"
#include "simd/gemm.h"
#include "tile/tile_op.h"

namespace tilewright {

/// `bind_tile_op` for a `matmul`.
std::unique_ptr<TileOp> bind_matmul(const Op& op, std::string_view isa);

/// One pair of matrices, and the kernels that multiply them.
struct Product {
  Gemm gemm;
  const simd::GemmKernels* kernels = nullptr;

  /// Takes over the work of `next`, if that goes on along the depth and joining them changes no bit.
  bool extend(const Product& next);
  void run(simd::Panels* kept = nullptr) const;
};

/// Whether a `matmul` of these tiles, once measured, is one `Product` that is not empty.
bool is_plain_product(Inputs inputs, const Tile& out);
Product product_of(const TileOp& matmul, Inputs inputs, const Tile& out);

}  // namespace tilewright
