#include "passes/run/forward_extents.h"

#include <map>
#include <utility>

#include "analysis/structure.h"
#include "ir/infer.h"
#include "passes/common/rewrite.h"
#include "passes/common/view_builder.h"

namespace tilewright {
namespace {

class ExtentForwarder {
 public:
  explicit ExtentForwarder(Kernel& kernel) : builder_(kernel) { builder_.find_whole_views(); }

  void visit(Position op) {
    replace_operands(*op, replacements_);
    if (op->kind() != OpKind::Valid || !follows_operands(op->operands[0])) return;
    builder_.move_before(op);
    asked_.clear();
    budget_ = kMaxFollowedOps;
    replacements_[op->result] = valid_of(op->operands[0], axis_of(*op));
  }

 private:
  /// For each question, which keeps the pass linear in time.
  static constexpr int kMaxFollowedOps = 64;

  static bool follows_operands(const Value* view) {
    const Op* maker = view->producer;
    const auto is_static = [](const Value* operand) { return operand->type.elements() != kDynamic; };
    return maker != nullptr && maker->info->has(kElementwise) && std::ranges::all_of(maker->operands, is_static);
  }

  Value* valid_of(Value* view, int axis) {
    Value*& known = asked_[{view, axis}];
    if (known != nullptr) return known;
    if (!follows_operands(view) || --budget_ < 0)
      return known = builder_.emit("valid", {view}, {{"axis", int64_t{axis}}});
    const int64_t extent = view->type.shape[axis];
    for (Value* operand : view->producer->operands) {
      const int own_axis = axis - (view->type.rank() - operand->type.rank());
      if (operand->type.is_scalar() || own_axis < 0) continue;
      Value* valid = valid_of(operand, own_axis);
      if (operand->type.shape[own_axis] != extent) valid = builder_.emit("mul", {valid, extent});
      known = known == nullptr || known == valid ? valid : builder_.emit("min", {known, valid});
    }
    return known;
  }

  ViewBuilder builder_;
  ValueMap replacements_;
  std::map<std::pair<const Value*, int>, Value*> asked_;
  int budget_ = 0;
};

}  // namespace

void forward_extents(Kernel& kernel) {
  ExtentForwarder forwarder(kernel);
  for (const Position op : positions_in(kernel.body)) forwarder.visit(op);
}

}  // namespace tilewright
