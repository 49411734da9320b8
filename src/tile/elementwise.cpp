#include <algorithm>
#include <array>
#include <utility>

#include "tile/binders.h"
#include "tile/blocks.h"
#include "tile/measure.h"
#include "tile/pipeline.h"

namespace tilewright {
namespace {

BlockKernel bare_kernel(BlockKernel kernel, const Block& /*block*/) { return kernel; }
BlockKernel bare_kernel(const Pipeline& pipeline, const Block& block) { return pipeline.bare_kernel(block); }
template <typename Other>
BlockKernel bare_kernel(const Other& /*compute*/, const Block& /*block*/) {
  return nullptr;
}

/// Applies `Compute`, which takes blocks of any strides, to `N` operands. If the op has one fewer, `out` is
/// the last.
template <size_t N, typename Compute>
class Elementwise final : public TileOp {
 public:
  Elementwise(const Op& op, Compute compute) : name_(op.info->name), compute_(std::move(compute)) {}

  void measure(Inputs inputs, Tile& out, bool into) const override { measure_broadcast(name_, inputs, out, into); }

  void run(Inputs inputs, const Tile& out) const override { for_each_block(operands(inputs, out), out, compute_); }

  [[nodiscard]] KernelCall as_call(Inputs inputs, const Tile& out) const override {
    const BlockWalk<N> blocks(operands(inputs, out), out);
    if (!blocks.outer.is_one_turn()) return {};
    const Block block = blocks.at(blocks.origins);
    return {bare_kernel(compute_, block), block};
  }

 private:
  static std::array<const Tile*, N> operands(Inputs inputs, const Tile& out) {
    std::array<const Tile*, N> all{};
    for (size_t i = 0; i < N; ++i) all[i] = i < inputs.size() ? inputs[i] : &out;
    return all;
  }

  std::string_view name_;
  Compute compute_;
};

template <size_t N, typename Compute>
std::unique_ptr<TileOp> bind(const Op& op, Compute compute) {
  return std::make_unique<Elementwise<N, Compute>>(op, std::move(compute));
}

}  // namespace

std::unique_ptr<TileOp> bind_map(const Op& op, const Kernels& kernels) {
  const Function function = op.info->function;
  const Pipeline pipeline = Pipeline::map(kernels, function, operand_dtype(op));
  return arity_of(function) == 1 ? bind<1>(op, pipeline) : bind<2>(op, pipeline);
}

std::unique_ptr<TileOp> bind_select(const Op& op, const Kernels& kernels) {
  return bind<3>(op, Pipeline::select(kernels, written_type(op).dtype));
}

std::unique_ptr<TileOp> bind_cast(const Op& op, const Kernels& kernels) {
  const DType dtype = written_type(op).dtype;
  const Pipeline convert = Pipeline::cast(kernels, {operand_dtype(op), dtype, conversion_of(op)});
  if (op.integer("relu") == 0) return bind<1>(op, convert);
  return bind<1>(op, [convert, relu = Pipeline::map(kernels, Function::Relu, dtype)](const Block& block) {
    convert(block);
    relu({block.rows, block.columns, block.out, {block.out}});
  });
}

std::unique_ptr<TileOp> bind_copy(const Op& op, const Kernels& kernels) {
  return bind<1>(op, kernels.copy(bytes_of(operand_dtype(op))));
}

std::unique_ptr<TileOp> bind_atomic_add(const Op& op, const Kernels& kernels) {
  return bind<2>(op, Pipeline::map(kernels, Function::Add, operand_dtype(op)));
}

}  // namespace tilewright
