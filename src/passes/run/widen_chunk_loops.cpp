#include "passes/run/widen_chunk_loops.h"

#include <algorithm>
#include <optional>
#include <unordered_map>
#include <vector>

#include "analysis/aliasing.h"
#include "analysis/ranges.h"
#include "analysis/structure.h"
#include "ir/infer.h"
#include "passes/common/rewrite.h"
#include "passes/common/simplify.h"
#include "passes/common/view_builder.h"

namespace tilewright {
namespace {

// Past these, the pass would take too long over a loop, or its temporaries too much memory.
constexpr size_t kMaxChunkLoopOps = 256;
constexpr int64_t kMaxWidenedElements = 1 << 20;

/// Whether each row of the view is a row of its own in memory, all of which is there.
bool has_true_rows(const Value* view) {
  for (; view != root_of(view); view = view->producer->operands[0]) {
    const Op& cut = *view->producer;
    const bool keeps_rows = cut.kind() == OpKind::Slice && cut.choice<Bounds>("bounds") != Bounds::Unchecked &&
                            cut.operands[view->type.rank()]->constant == Scalar{0} &&
                            view->type.shape.back() <= cut.operands[0]->type.shape.back();
    const bool reshapes_root = cut.kind() == OpKind::Reshape && cut.operands[0] == root_of(view);
    if (!keeps_rows && !reshapes_root) return false;
  }
  return !made_by(view, OpKind::Get);
}

class ChunkLoop {
 public:
  ChunkLoop(Op& loop, int64_t trips) : loop_(loop), body_(loop.regions.front()), trips_(trips) {
    forms_[body_.arguments[0]] = {Form::Linear, loop.operands[2]->constant.value_or(Scalar{}).bits};
  }

  [[nodiscard]] bool can_widen() {
    for (const Op& op : body_.ops) {
      const std::optional<Varying> varying = classify(op);
      if (!varying) return false;
      if (op.result != nullptr) forms_[op.result] = *varying;
    }
    return width_ != 0 && std::ranges::all_of(body_.ops, [&](const Op& op) { return stands_apart(op); });
  }

  /// Puts the first iteration before the loop, with chunks as wide as all of them, and empties the loop.
  void widen(ViewBuilder& builder, Position place) {
    ValueMap wide = {{body_.arguments[0], loop_.operands[0]}};
    builder.point = {place->parent, place};
    for (const Op& op : body_.ops) {
      builder.location = op.location;
      std::vector<Value*> operands = op.operands;
      for (Value*& each : operands) each = mapped(wide, each);
      if (op.kind() == OpKind::Slice && form_of(op.result) == Form::Chunk) {
        const size_t rank = op.result->type.shape.size();
        operands[2 * rank] = builder.index(trips_ * width_);
        operands[3 * rank] = builder.emit("mul", {builder.scalar(operands[3 * rank], DType::I64), trips_});
      }
      Value* result = builder.repeat(op, operands, mapped(wide, op.into));
      if (result == nullptr) continue;
      wide[op.result] = result;
      if (!result->type.is_scalar()) result->name = op.result->name;
    }
    body_.ops.clear();
  }

 private:
  enum class Form : uint8_t {
    Invariant,
    Linear,  ///< An integer that rises by `stride` in each iteration.
    Chunk,   ///< The next part of some rows in each iteration.
  };
  struct Varying {
    Form form = Form::Invariant;
    int64_t stride = 0;
  };

  [[nodiscard]] Varying varying_of(const Value* value) const {
    const auto found = forms_.find(value);
    return found != forms_.end() ? found->second : Varying();
  }
  [[nodiscard]] Form form_of(const Value* value) const { return varying_of(value).form; }

  /// Nothing if the op must run in each iteration.
  std::optional<Varying> classify(const Op& op) {
    const auto only_if = [](bool holds, Form form) { return holds ? std::optional(Varying{form}) : std::nullopt; };
    const bool is_invariant =
        std::ranges::all_of(op.operands, [&](const Value* each) { return form_of(each) == Form::Invariant; });
    if (op.kind() == OpKind::Barrier) return Varying();
    if (is_guard(op)) return only_if(is_invariant && op.operands[0]->type.is_scalar(), Form::Invariant);
    if (op.info->has(kMeasures)) {
      return only_if(is_invariant || axis_of(op) + 1 < op.operands[0]->type.rank(), Form::Invariant);
    }
    if (op.kind() == OpKind::Slice) return is_invariant ? Varying() : only_if(is_chunk(op), Form::Chunk);
    if (!op.info->has(kElementwise) || op.info->has(kReadsInto)) return std::nullopt;
    if (op.into == nullptr && op.result->type.is_scalar()) return is_invariant ? Varying() : linear(op);
    const auto suits = [&](const Value* value) {
      const bool repeats =
          value->type.is_scalar() || (value->type.elements() != kDynamic && value->type.shape.back() == 1);
      return form_of(value) == Form::Chunk || (form_of(value) == Form::Invariant && repeats);
    };
    const bool gives_chunk =
        op.into != nullptr ? form_of(op.into) == Form::Chunk && made_by(op.into, OpKind::Slice) : !is_invariant;
    return only_if(gives_chunk && std::ranges::all_of(op.operands, suits), Form::Chunk);
  }

  std::optional<Varying> linear(const Op& op) {
    const auto is_linear = [&](const Value* value) { return form_of(value) <= Form::Linear && is_small(value); };
    if (!std::ranges::all_of(op.operands, is_linear) || !is_small(op.result)) return std::nullopt;
    const int64_t first = varying_of(op.operands.front()).stride;
    const int64_t last = varying_of(op.operands.back()).stride;
    if (op.kind() == OpKind::Cast) return Varying{Form::Linear, first};
    if (is_map(op.info, {Function::Add})) return Varying{Form::Linear, first + last};
    if (is_map(op.info, {Function::Sub})) return Varying{Form::Linear, first - last};
    const auto& factor = op.operands[op.operands.front()->constant ? 0 : op.operands.size() - 1]->constant;
    if (!factor || !is_map(op.info, {Function::Mul})) return std::nullopt;
    return Varying{Form::Linear, (first + last) * factor->bits};
  }

  /// An index that cannot have wrapped.
  bool is_small(const Value* value) {
    if (value->type.dtype != DType::I32 && value->type.dtype != DType::I64) return false;
    const Range range = ranges_.of(value);
    return range.least >= -INT32_MAX && range.most <= INT32_MAX;
  }

  bool is_chunk(const Op& slice) {
    const Type& type = slice.result->type;
    const size_t rank = type.shape.size();
    const Value* offset = slice.operands[rank];
    const int64_t width = type.shape.back();
    for (size_t i = 0; i < slice.operands.size(); ++i) {
      if (form_of(slice.operands[i]) != (i == rank ? Form::Linear : Form::Invariant)) return false;
    }
    const Range offsets = ranges_.of(offset);
    const bool is_inside =
        offsets.least >= 0 && offsets.most <= static_cast<double>(slice.operands[0]->type.shape.back() - width);
    const bool is_all_or_none = is_small(slice.operands.back()) &&
                                ranges_.of(slice.operands.back()).is_multiple_of(std::max<int64_t>(width, 1));
    if (type.elements() <= 0 || type.elements() > kMaxWidenedElements / trips_ || width == 1 || !is_inside ||
        varying_of(offset).stride != width || !is_all_or_none || (width_ != 0 && width != width_)) {
      return false;
    }
    width_ = width;
    return has_true_rows(slice.operands[0]);
  }

  /// Whether all that the op writes is used through the same chunk alone.
  [[nodiscard]] bool stands_apart(const Op& store) const {
    const auto meets = [&](const Value* view) {
      return view != nullptr && !view->type.is_scalar() && may_alias(view, store.into) &&
             !is_same_chunk(view, store.into);
    };
    return store.into == nullptr || std::ranges::none_of(body_.ops, [&](const Op& op) {
             return op.info->has(kComputes) && (meets(op.into) || std::ranges::any_of(op.operands, meets));
           });
  }

  static bool is_same_chunk(const Value* first, const Value* second) {
    if (!made_by(first, OpKind::Slice) || first->type.shape != second->type.shape) return false;
    const auto place = [](const Value* view) {
      return std::span(view->producer->operands).first(1 + view->type.rank());
    };
    return std::ranges::equal(place(first), place(second), same_value);
  }

  Op& loop_;
  Region& body_;
  int64_t trips_;
  int64_t width_ = 0;
  Ranges ranges_;
  std::unordered_map<const Value*, Varying> forms_;
};

}  // namespace

void widen_chunk_loops(Kernel& kernel) {
  ViewBuilder builder(kernel);
  std::vector<Position> loops = positions_in(kernel.body);
  std::erase_if(loops, [](Position op) { return op->kind() != OpKind::For; });
  for (const Position op : loops) {
    const int64_t trips = trip_count(*op).value_or(0);
    if (trips < 2 || op->regions.front().ops.size() > kMaxChunkLoopOps) continue;
    ChunkLoop loop(*op, trips);
    if (loop.can_widen()) loop.widen(builder, op);
  }
}

}  // namespace tilewright
