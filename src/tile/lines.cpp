#include <limits>
#include <string>

#include "ir/infer.h"
#include "numeric/fault.h"
#include "reference/kernels.h"
#include "tile/binders.h"
#include "tile/measure.h"
#include "tile/scratch.h"
#include "tile/transfer.h"
#include "tile/walk.h"

namespace tilewright {
namespace {

struct LineRule {
  int axis;
  DType reads;
  DType writes;
  reference::LineKernel kernel;
  /// The length of the line that is written, from that of the line that is read.
  int64_t (*length)(int64_t) = [](int64_t count) { return count; };
};

/// An op that turns each whole line along one axis into a line of its result.
class Lines final : public TileOp {
 public:
  Lines(const Op& op, const Kernels& kernels, const LineRule& rule)
      : name_(op.info->name),
        gives_positions_(op.kind() == OpKind::ArgReduce || op.kind() == OpKind::Argsort),
        room_per_element_(op.kind() == OpKind::Argsort ? reference::kSortBytesPerElement : bytes_of(rule.writes)),
        rule_(rule),
        read_(kernels, {operand_dtype(op), rule.reads}),
        write_(kernels, {rule.writes, written_type(op).dtype}) {}

  void measure(Inputs inputs, Tile& out, bool into) const override {
    Tile result = *inputs[0];
    if (gives_positions_ && result.valid[rule_.axis] > std::numeric_limits<int32_t>::max()) {
      throw Fault(
          std::string(name_) + " cannot count " + std::to_string(result.valid[rule_.axis]) + " positions in i32",
          "split the axis");
    }
    result.shape[rule_.axis] = rule_.length(result.shape[rule_.axis]);
    result.valid[rule_.axis] = rule_.length(result.valid[rule_.axis]);
    measure_as(name_, result, out, into);
  }

  void run(Inputs inputs, const Tile& out) const override {
    const Tile& in = *inputs[0];
    Walk<2> walk;
    for (int axis = 0; axis < out.rank; ++axis) {
      if (out.valid[axis] == 0) return;
      if (axis != rule_.axis) walk.nest({out.valid[axis], {stride_bytes(in, axis), stride_bytes(out, axis)}});
    }
    const int64_t count = in.valid[rule_.axis];
    const Scratch before(count * bytes_of(rule_.reads));
    const Scratch after(rule_.length(count) * room_per_element_);
    walk.for_each({in.data, out.data}, [&](const auto& addresses) {
      const Plane line = read_.densely(1, count, {addresses[0], 0, stride_bytes(in, rule_.axis)}, before.data());
      rule_.kernel(line.data, count, after.data());
      write_(1, out.valid[rule_.axis], {after.data(), 0, bytes_of(rule_.writes)},
             {addresses[1], 0, stride_bytes(out, rule_.axis)});
    });
  }

 private:
  std::string_view name_;
  bool gives_positions_;
  int64_t room_per_element_;
  LineRule rule_;
  Transfer read_;
  Transfer write_;
};

int last_axis(const Op& op) { return written_type(op).rank() - 1; }

}  // namespace

std::unique_ptr<TileOp> bind_arg_reduce(const Op& op, const Kernels& kernels) {
  const DType working = working_dtype(operand_dtype(op));
  const LineRule rule{axis_of(op), working, DType::I32, reference::arg_reduce_kernel(op.info->function, working),
                      [](int64_t) { return int64_t{1}; }};
  return std::make_unique<Lines>(op, kernels, rule);
}

std::unique_ptr<TileOp> bind_scan(const Op& op, const Kernels& kernels) {
  const DType working = working_dtype(operand_dtype(op));
  const LineRule rule{axis_of(op), working, working, reference::scan_kernel(op.info->function, working)};
  return std::make_unique<Lines>(op, kernels, rule);
}

std::unique_ptr<TileOp> bind_argsort(const Op& op, const Kernels& kernels) {
  const DType working = working_dtype(operand_dtype(op));
  const LineRule rule{axis_of(op), working, DType::I32,
                      reference::argsort_kernel(op.integer("descending") != 0, working)};
  return std::make_unique<Lines>(op, kernels, rule);
}

std::unique_ptr<TileOp> bind_pack_bits(const Op& op, const Kernels& kernels) {
  const LineRule rule{last_axis(op), DType::Bool, DType::U8, reference::pack_bits,
                      [](int64_t bits) { return (bits + 7) / 8; }};
  return std::make_unique<Lines>(op, kernels, rule);
}

std::unique_ptr<TileOp> bind_unpack_bits(const Op& op, const Kernels& kernels) {
  const LineRule rule{last_axis(op), DType::U8, DType::Bool, reference::unpack_bits,
                      [](int64_t bytes) { return bytes * 8; }};
  return std::make_unique<Lines>(op, kernels, rule);
}

}  // namespace tilewright
