#include "ir/infer.h"

#include <algorithm>

#include "ir/rule_checks.h"

namespace tilewright {
namespace {

void check_attributes(const Op& op) {
  for (size_t i = 0; i < op.attributes.size(); ++i) {
    const AttributeInfo& expected = op.info->attributes[i];
    if (op.attributes[i].index() != expected.initial.index()) {
      constexpr std::array<std::string_view, 3> kKinds = {"an integer", "a list of integers", "text"};
      throw Fault(concat("`", expected.name, "` of ", op.info->name, " has the wrong type"),
                  concat("pass ", kKinds[expected.initial.index()], " that is known at compile time"));
    }
    if (expected.choices.empty()) continue;
    const auto& word = std::get<std::string>(op.attributes[i]);
    if (std::ranges::find(expected.choices, word) != expected.choices.end()) continue;
    std::string hint = "use one of:";
    for (const std::string_view choice : expected.choices) hint += concat(' ', choice);
    throw Fault(concat("`", expected.name, "` of ", op.info->name, " cannot be `", word, "`"), hint);
  }
}

void check_has_destination(const Op& op) {
  const bool allowed = op.info->has(kComputes) || op.info->has(kNeedsInto);
  if (op.into == nullptr) {
    if (op.info->has(kNeedsInto)) throw Fault(concat(op.info->name, " needs a destination"), "give it `into`");
  } else if (!allowed) {
    throw Fault(concat(op.info->name, " writes no destination"), "remove `into`");
  } else if (op.into->type.is_scalar()) {
    throw Fault(concat(op.info->name, " must write a tensor or tile, got a scalar ", to_string(op.into->type)),
                "pass the buffer itself, or a slice of it");
  }
}

void check_fits_destination(const Op& op, const Type& result) {
  const Type& into = op.into->type;
  if (result.dtype != into.dtype) {
    throw Fault(
        concat(op.info->name, " gives ", name_of(result.dtype), ", but its destination holds ", name_of(into.dtype)),
        concat("cast the value to ", name_of(into.dtype), ", or change the destination's dtype"));
  }
  const bool fits = op.info->has(kElementwise) ? infer::may_broadcast_to(result.shape, into.shape)
                                               : std::ranges::equal(result.shape, into.shape, infer::may_equal);
  if (!fits) {
    throw Fault(
        concat(op.info->name, " gives ", shape_text(result.shape), ", but its destination is ", shape_text(into.shape)),
        "slice or reshape one of them so that they agree");
  }
}

}  // namespace

std::optional<Type> infer_result(const Op& op) {
  check_attributes(op);
  check_has_destination(op);
  std::optional<Type> result = op.info->infer(op);
  if (!result) return result;
  if (result->elements() > kMaxElements ||
      std::ranges::any_of(result->shape, [](int64_t n) { return n > kMaxElements; })) {
    throw Fault(concat(op.info->name, " gives ", shape_text(result->shape), ", which is past the limit of ",
                       kMaxElements, " elements"),
                "check the sizes");
  }
  if (op.into == nullptr) return result;
  check_fits_destination(op, *result);
  return std::nullopt;
}

Type argument_type(const Op& op) { return {op.operands.empty() ? DType::I32 : op.operands[0]->type.dtype}; }

int axis_of(const Op& op) {
  const int rank = (op.kind() == OpKind::Scatter ? op.into : op.operands[0])->type.rank();
  const int64_t axis = op.integer("axis");
  if (axis < -rank || axis >= rank) {
    throw Fault(concat(op.info->name, " names axis ", axis, " of a value with ", rank, " axes"),
                concat("use an axis from ", -rank, " to ", rank - 1));
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

}  // namespace tilewright
