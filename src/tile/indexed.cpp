#include <algorithm>
#include <array>
#include <optional>
#include <string>

#include "ir/infer.h"
#include "numeric/fault.h"
#include "reference/element.h"
#include "tile/binders.h"
#include "tile/measure.h"
#include "tile/pipeline.h"
#include "tile/scratch.h"
#include "tile/transfer.h"
#include "tile/walk.h"

namespace tilewright {
namespace {

using reference::load;
using reference::store;

/// A stretch of the innermost loop of a gather or a scatter, with its indices as i64.
struct Stretch {
  int64_t count;
  Plane indices;  ///< A step of 0 moves the whole stretch by one index.
  Plane indexed;  ///< Row k holds the elements at index k.
  Plane plain;    ///< The result of a gather, or the values of a scatter.

  [[nodiscard]] int64_t index(int64_t i) const { return load<int64_t>(indices.from(0, i).data); }
};

/// What gather and scatter share: a walk over indices, in row-major order, beside two other views.
class IndexedOp : public TileOp {
 protected:
  IndexedOp(const Op& op, const Kernels& kernels)
      : axis_(axis_of(op)),
        widen_(kernels, {op.operands[1]->type.dtype, DType::I64}),
        copy_(kernels.copy(bytes_of(operand_dtype(op)))) {}

  template <typename Visit>
  void for_each_stretch(const Extents& box, const Tile& indices, const Tile& indexed, const Tile& plain,
                        Visit visit) const {
    Walk<3> walk;
    for (int axis = 0; axis < indices.rank; ++axis) {
      const int64_t indexed_stride = axis == axis_ ? 0 : stride_bytes(indexed, axis);
      walk.nest({box[axis], {stride_bytes(indices, axis), indexed_stride, stride_bytes(plain, axis)}});
    }
    const auto inner = walk.take_innermost();
    const bool has_one_index = inner.stride_bytes[0] == 0;
    const int64_t longest = has_one_index ? inner.count : kPieceElements;
    const Scratch buffer(kPieceBytes);
    walk.for_each({indices.data, indexed.data, plain.data}, [&](const auto& addresses) {
      for (int64_t first = 0; first < inner.count; first += longest) {
        const auto plane = [&](size_t i, int64_t row_bytes) {
          return Plane{addresses[i], row_bytes, inner.stride_bytes[i]}.from(0, first);
        };
        const int64_t count = std::min(longest, inner.count - first);
        Plane wide = widen_.densely(1, has_one_index ? 1 : count, plane(0, 0), buffer.data());
        if (has_one_index) wide.step_bytes = 0;
        visit(Stretch{count, wide, plane(1, stride_bytes(indexed, axis_)), plane(2, 0)});
      }
    });
  }

  [[nodiscard]] int axis() const { return axis_; }
  void copy(int64_t count, const Plane& source, const Plane& target) const { copy_({1, count, target, {source}}); }

  [[noreturn]] void fail_index(std::string_view op, int64_t index, std::string_view what, int64_t extent) const {
    const std::string number =
        widen_.from() == DType::U64 ? std::to_string(static_cast<uint64_t>(index)) : std::to_string(index);
    throw Fault(std::string(op) + " index " + number + " is outside axis " + std::to_string(axis_) + ", whose " +
                    std::string(what) + " is " + std::to_string(extent),
                "keep every valid index at least 0 and below " + std::to_string(extent), Defect::OutOfBounds);
  }

 private:
  int axis_;
  Transfer widen_;
  BlockKernel copy_;
};

bool is_below(int64_t index, int64_t extent) { return static_cast<uint64_t>(index) < static_cast<uint64_t>(extent); }

class Gather final : public IndexedOp {
 public:
  Gather(const Op& op, const Kernels& kernels) : IndexedOp(op, kernels) {}

  void measure(Inputs inputs, Tile& out, bool into) const override {
    const Tile& view = *inputs[0];
    const Tile& indices = *inputs[1];
    Tile result = indices;
    for (int other = 0; other < out.rank; ++other) {
      if (other == axis()) continue;
      const int64_t extent = indices.shape[other] == 1 ? view.shape[other] : indices.shape[other];
      if (view.shape[other] != 1 && extent > view.shape[other]) {
        throw Fault("gather along axis " + std::to_string(axis()) + " cannot take " + shape_text(indices) +
                        " indices from a view of " + shape_text(view),
                    "on the other axes, make the indices no larger than the view");
      }
      result.shape[other] = extent;
      result.valid[other] = std::min(valid_within(view, other, extent), valid_within(indices, other, extent));
    }
    measure_as("gather", result, out, into);
  }

  void run(Inputs inputs, const Tile& out) const override {
    const Tile& view = *inputs[0];
    for_each_stretch(out.valid, *inputs[1], view, out, [&](const Stretch& stretch) {
      if (stretch.indices.step_bytes == 0) return gather_row(stretch, view);
      reference::with_word(bytes_of(out.dtype), [&]<typename Word>(Word) { gather_elements<Word>(stretch, view); });
    });
  }

 private:
  void check_in_padding(int64_t index, const Tile& view) const {
    if (!is_below(index, view.shape[axis()])) fail_index("gather", index, "extent", view.shape[axis()]);
  }

  void gather_row(const Stretch& stretch, const Tile& view) const {
    const int64_t index = stretch.index(0);
    if (is_below(index, view.valid[axis()])) return copy(stretch.count, stretch.indexed.from(index, 0), stretch.plain);
    check_in_padding(index, view);
    std::array<std::byte, sizeof(Scalar)> zero{};
    copy(stretch.count, {zero.data(), 0, 0}, stretch.plain);
  }

  template <typename Word>
  void gather_elements(const Stretch stretch, const Tile& view) const {
    const int64_t valid = view.valid[axis()];
    for (int64_t i = 0; i < stretch.count; ++i) {
      const int64_t index = stretch.index(i);
      Word element = 0;
      if (is_below(index, valid)) [[likely]] {
        element = load<Word>(stretch.indexed.from(index, i).data);
      } else {
        check_in_padding(index, view);
      }
      store(stretch.plain.from(0, i).data, 0, element);
    }
  }
};

class Scatter final : public IndexedOp {
 public:
  Scatter(const Op& op, const Kernels& kernels) : IndexedOp(op, kernels) {
    const auto combine = op.choice<Combine>("combine");
    if (combine == Combine::Replace) return;
    const bool adds = combine == Combine::Add;
    const Function on_bools = adds ? Function::Or : Function::And;
    const Function on_numbers = adds ? Function::Add : Function::Mul;
    combine_ = Pipeline::map(kernels, operand_dtype(op) == DType::Bool ? on_bools : on_numbers, operand_dtype(op));
  }

  void measure(Inputs inputs, Tile& out, bool /*into*/) const override {
    Extents box = box_of(*inputs[0], *inputs[1], out);
    box[axis()] = out.valid[axis()];
    out.valid = box;
  }

  void run(Inputs inputs, const Tile& out) const override {
    const int64_t valid = out.valid[axis()];
    for_each_stretch(box_of(*inputs[0], *inputs[1], out), *inputs[1], out, *inputs[0], [&](const Stretch& stretch) {
      // Values that land on the same element must go one at a time.
      if (stretch.indices.step_bytes == 0 && stretch.indexed.step_bytes != 0) {
        return put(stretch.count, stretch.plain, target_of(stretch, 0, valid));
      }
      if (combine_) {
        for (int64_t i = 0; i < stretch.count; ++i) put(1, stretch.plain.from(0, i), target_of(stretch, i, valid));
        return;
      }
      reference::with_word(bytes_of(out.dtype), [&]<typename Word>(Word) { replace_elements<Word>(stretch, valid); });
    });
  }

 private:
  [[nodiscard]] Plane target_of(const Stretch& stretch, int64_t i, int64_t valid) const {
    const int64_t index = stretch.index(i);
    if (!is_below(index, valid)) fail_index("scatter", index, "valid extent", valid);
    return stretch.indexed.from(index, i);
  }

  void put(int64_t count, const Plane& source, const Plane& target) const {
    if (!combine_) return copy(count, source, target);
    (*combine_)({1, count, target, {target, source}});
  }

  template <typename Word>
  void replace_elements(const Stretch stretch, int64_t valid) const {
    for (int64_t i = 0; i < stretch.count; ++i) {
      store(target_of(stretch, i, valid).data, 0, load<Word>(stretch.plain.from(0, i).data));
    }
  }

  /// The box of values and indices that take part.
  [[nodiscard]] Extents box_of(const Tile& values, const Tile& indices, const Tile& out) const {
    Extents box{};
    for (int each = 0; each < out.rank; ++each) {
      int64_t extent = indices.shape[each] == 1 ? values.shape[each] : indices.shape[each];
      if (each != axis() && extent == 1) extent = out.shape[each];
      if ((values.shape[each] != 1 && values.shape[each] != extent) || (each != axis() && extent > out.shape[each])) {
        throw Fault("scatter along axis " + std::to_string(axis()) + " cannot put " + shape_text(values) +
                        " values by " + shape_text(indices) + " indices into " + shape_text(out),
                    "give values and indices the same shape, no larger than the destination on the other axes");
      }
      box[each] = std::min(valid_within(values, each, extent), valid_within(indices, each, extent));
      if (each != axis()) box[each] = std::min(box[each], out.valid[each]);
    }
    return box;
  }

  std::optional<Pipeline> combine_;
};

}  // namespace

std::unique_ptr<TileOp> bind_gather(const Op& op, const Kernels& kernels) {
  return std::make_unique<Gather>(op, kernels);
}

std::unique_ptr<TileOp> bind_scatter(const Op& op, const Kernels& kernels) {
  return std::make_unique<Scatter>(op, kernels);
}

}  // namespace tilewright
