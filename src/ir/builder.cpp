#include "ir/builder.h"

#include <algorithm>
#include <iterator>
#include <span>

#include "ir/infer.h"
#include "numeric/fault.h"

namespace tilewright {
namespace {

const OpInfo& mark_info() {
  static const OpInfo info{.name = "mark", .kind = OpKind::Var};
  return info;
}

Conversion as_in_c(DType from, DType to) {
  if (is_float(from) && is_integer(to)) return {Rounding::Trunc, true};
  return {};
}

int depth_of(const Region* region) {
  int depth = 0;
  for (; region->parent != nullptr; region = region->parent->parent) ++depth;
  return depth;
}

/// Whether the op's result has no padding, given that its operands have none.
bool adds_no_padding(const Op& op) {
  if (op.kind() != OpKind::Slice)
    return op.kind() != OpKind::SetValid && op.kind() != OpKind::Get && op.kind() != OpKind::Tile;
  const auto rank = static_cast<size_t>(op.result->type.rank());
  const std::span extents = std::span(op.operands).subspan(1 + rank);
  const auto same = [](const Value* a, const Value* b) {
    return a == b || (a->constant && a->constant == b->constant);
  };
  return op.choice<Bounds>("bounds") != Bounds::Clamp &&
         std::ranges::equal(extents.first(rank), extents.last(rank), same);
}

/// The constant that a scalar op gives, if its operands or their types decide that.
std::optional<Scalar> constant_result(const Op& op, DType dtype) {
  const Value& first = *op.operands.front();
  if (op.kind() == OpKind::Dim) {
    const int64_t extent = first.type.shape[axis_of(op)];
    return extent != kDynamic ? std::optional(Scalar{extent}) : std::nullopt;
  }
  if (!std::ranges::all_of(op.operands, [](const Value* operand) { return operand->constant.has_value(); })) return {};
  if (op.kind() == OpKind::Cast) return convert(*first.constant, first.type.dtype, dtype, conversion_of(op));
  if (op.kind() == OpKind::Bitcast) return reinterpret(*first.constant, first.type.dtype, dtype);
  if (op.kind() != OpKind::Map) return std::nullopt;
  try {
    return apply(op.info->function, first.type.dtype, *first.constant, *op.operands.back()->constant);
  } catch (const Fault&) {
    return std::nullopt;  // It may sit in a branch that is never taken.
  }
}

/// The operand that a scalar op just passes on.
Value* passed_operand(const Op& op, DType dtype) {
  Value* first = op.operands.front();
  if (op.kind() == OpKind::Select && first->constant) return op.operands[first->constant->bits != 0 ? 1 : 2];
  if (op.kind() == OpKind::Cast && first->type.dtype == dtype) return first;
  const Function function = op.info->function;
  if (op.kind() != OpKind::Map || dtype != DType::Bool || (function != Function::And && function != Function::Or)) {
    return nullptr;
  }
  for (const size_t side : {0, 1}) {
    const auto& known = op.operands[side]->constant;
    if (known) return op.operands[(known->bits != 0) == (function == Function::Or) ? side : 1 - side];
  }
  return nullptr;
}

}  // namespace

Value* Builder::parameter(std::string name, Type type) {
  if (type.rank() > kMaxRank) {
    throw Error(
        {location, fmt::format("`{}` has {} axes, and the limit is {}", name, type.rank(), kMaxRank), "merge axes"});
  }
  Value* value = kernel_.make_value(std::move(type), &kernel_.body);
  value->name = std::move(name);
  kernel_.body.arguments.push_back(value);
  wholly_valid_.insert(value);
  return value;
}

Value* Builder::scalar(const Operand& operand, DType dtype) {
  const DType from = own_dtype(operand);
  const Conversion how = as_in_c(from, dtype);
  const auto* value = std::get_if<Value*>(&operand);
  if (value == nullptr) return constant(dtype, convert(literal_bits(operand), from, dtype, how));
  if (!(*value)->type.is_scalar()) {
    throw Error(
        {location, fmt::format("a scalar is needed here, got {}", to_string((*value)->type)), "read one element"});
  }
  if (from == dtype) return visible(*value);
  return emit("cast", {operand},
              {{"dtype", dtype}, {"rounding", how.rounding}, {"saturate", int64_t{how.saturate ? 1 : 0}}});
}

Value* Builder::variable(const Type& type) {
  const Point resume = std::exchange(point, {&kernel_.body, kernel_.body.ops.begin()});
  const Space space = type.is_scalar() ? Space::Global : type.space;
  Op op = prepare("var", {}, {{"dtype", type.dtype}, {"space", space}, {"shape", type.shape}, {"layout", type.layout}},
                  nullptr);
  const auto declared = check(op);
  Value* result = insert(std::move(op), declared).result;
  point = resume;
  return result;
}

Value* Builder::emit(std::string_view name, const std::vector<Operand>& operands, const Attributes& attributes,
                     Value* into) {
  Op op = prepare(name, operands, attributes, into);
  if (!op.info->regions.empty()) throw Error({location, fmt::format("{} has regions", name), "add it with `nest`"});
  const auto type = check(op);
  const bool reads_state = op.kind() == OpKind::Load || op.kind() == OpKind::Get || op.kind() == OpKind::Var;
  if (type && type->is_scalar() && !reads_state && !op.info->has(kEffect) && !op.operands.empty()) {
    return add_scalar(std::move(op), *type);
  }
  return insert(std::move(op), type).result;
}

Op& Builder::nest(std::string_view name, const std::vector<Operand>& operands, const Attributes& attributes) {
  Op prepared = prepare(name, operands, attributes, nullptr);
  const auto type = check(prepared);
  if (depth_of(point.region) >= kMaxNesting) {
    throw Error(
        {location, fmt::format("loops, branches and scopes nest more than {} deep", kMaxNesting), "flatten them"});
  }
  Op& op = insert(std::move(prepared), type);
  for (const int arguments : op.info->regions) {
    Region& region = op.regions.emplace_back();
    region.parent = &op;
    for (int i = 0; i < arguments; ++i) region.arguments.push_back(kernel_.make_value(argument_type(op), &region));
  }
  return op;
}

Point Builder::mark() {
  return marks_.emplace_back(Point{point.region, point.region->ops.insert(point.next, Op{.info = &mark_info()})});
}

void Builder::drop_marks() {
  for (const Point& mark : marks_) mark.region->ops.erase(mark.next);
  marks_.clear();
}

Op Builder::prepare(std::string_view name, const std::vector<Operand>& operands, const Attributes& attributes,
                    Value* into) {
  const OpInfo* info = find_op(name);
  if (info == nullptr) throw Error({location, fmt::format("there is no op `{}`", name), "see the op table"});
  Op op{.info = info, .into = into != nullptr ? visible(into) : nullptr, .parent = point.region, .location = location};
  for (const AttributeInfo& attribute : info->attributes) op.attributes.push_back(attribute.initial);
  for (const auto& [key, value] : attributes) {
    const auto known = std::ranges::find(info->attributes, key, &AttributeInfo::name);
    if (known == info->attributes.end()) {
      throw Error({location, fmt::format("{} has no attribute `{}`", name, key), "see the op table"});
    }
    op.attribute(key) = attribute_for(*known, value);
  }
  const std::vector<DType> wanted = wanted_dtypes(*info, operands, into);
  for (size_t i = 0; i < operands.size(); ++i) {
    const auto* value = std::get_if<Value*>(&operands[i]);
    const bool is_view = value != nullptr && !(*value)->type.is_scalar();
    op.operands.push_back(is_view ? visible(*value) : scalar(operands[i], wanted[i]));
  }
  return op;
}

std::optional<Type> Builder::check(const Op& op) const {
  try {
    return infer_result(op);
  } catch (const Fault& fault) {
    throw Error({location, fault.what(), fault.hint});
  }
}

Value* Builder::visible(Value* value) {
  if (value->region == nullptr || encloses(value->region, point.region)) return value;
  Value*& holder = exported_[value];
  if (holder == nullptr) {
    holder = variable(value->type);
    holder->name = value->name;
    auto& ops = value->region->ops;
    const auto producer = std::find_if(ops.rbegin(), ops.rend(), [&](const Op& op) { return &op == value->producer; });
    const Point resume = std::exchange(point, {value->region, producer.base()});
    emit("set", {holder, value});
    point = resume;
  }
  Value* outside = emit("get", {holder});
  outside->name = value->name;
  return outside;
}

Value* Builder::constant(DType dtype, Scalar scalar) {
  Value*& value = constants_[{dtype, scalar.bits}];
  if (value == nullptr) value = kernel_.make_constant(dtype, scalar);
  return value;
}

Value* Builder::fold(const Op& op, DType dtype) {
  if (op.kind() == OpKind::Valid && wholly_valid_.contains(op.operands.front())) {
    const int64_t extent = op.operands.front()->type.shape[axis_of(op)];
    if (extent != kDynamic) return constant(dtype, {extent});
  }
  if (const auto known = constant_result(op, dtype)) return constant(dtype, *known);
  if (Value* operand = passed_operand(op, dtype)) return operand;
  const auto simpler = algebra_.simplify(op, dtype);
  if (const auto* known = std::get_if<int64_t>(&simpler)) return constant(dtype, {*known});
  const auto* value = std::get_if<Value*>(&simpler);
  return value != nullptr ? *value : nullptr;
}

Value* Builder::add_scalar(Op op, const Type& type) {
  if (Value* folded = fold(op, type.dtype)) return folded;
  // Elsewhere, the same op may well come later than this point.
  if (!at_end_of_kernel()) return insert(std::move(op), type).result;
  Value*& earlier = computed_[{op.info, op.operands, op.attributes}];
  if (earlier == nullptr || !encloses(earlier->region, point.region)) earlier = insert(std::move(op), type).result;
  return earlier;
}

Op& Builder::insert(Op op, const std::optional<Type>& result) {
  if (++op_count_ > kMaxOps) {
    throw Error({location, fmt::format("this kernel has more than {} operations", kMaxOps), "unroll and inline less"});
  }
  Op& added = *point.region->ops.insert(point.next, std::move(op));
  if (result) {
    added.result = kernel_.make_value(*result, point.region);
    added.result->producer = &added;
    if (!result->is_scalar() && is_wholly_valid(added)) wholly_valid_.insert(added.result);
  }
  return added;
}

void Builder::find_whole_views() {
  wholly_valid_.insert(kernel_.body.arguments.begin(), kernel_.body.arguments.end());
  walk(kernel_.body, [&](const Op& op) {
    if (op.result != nullptr && !op.result->type.is_scalar() && is_wholly_valid(op)) wholly_valid_.insert(op.result);
  });
}

bool Builder::is_wholly_valid(const Op& op) const {
  if (op.kind() == OpKind::Pad || op.kind() == OpKind::Restride) return true;
  const auto is_whole = [&](const Value* operand) {
    return operand->type.is_scalar() || wholly_valid_.contains(operand);
  };
  return adds_no_padding(op) && std::ranges::all_of(op.operands, is_whole);
}

bool Builder::at_end_of_kernel() const {
  if (point.next != point.region->ops.end()) return false;
  for (const Op* outer = point.region->parent; outer != nullptr; outer = outer->parent->parent) {
    if (outer != &outer->parent->ops.back()) return false;
  }
  return true;
}

}  // namespace tilewright
