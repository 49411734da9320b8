#include "tile/fused_loop.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "ir/infer.h"
#include "reference/kernel.h"
#include "simd/isa.h"

namespace tilewright {
namespace {

using simd::Action;

constexpr int64_t kMinInterpretedColumns = 128;

struct FusedFunction {
  Function function;
  Action action;
  Action swapped = action;
};

// The `Spread` form of each binary action follows it in the enumeration.
constexpr std::array<FusedFunction, 13> kFusedFunctions = {{
    {Function::Add, Action::Add},
    {Function::Sub, Action::Sub, Action::SubFrom},
    {Function::Mul, Action::Mul},
    {Function::Div, Action::Div, Action::DivFrom},
    {Function::Min, Action::Min},
    {Function::Max, Action::Max},
    {Function::Neg, Action::Neg},
    {Function::Abs, Action::Abs},
    {Function::Relu, Action::Relu},
    {Function::Recip, Action::Recip},
    {Function::Sqrt, Action::Sqrt},
    {Function::Rsqrt, Action::Rsqrt},
    {Function::Exp, Action::Exp},
}};

Action spread_form(Action action) { return static_cast<Action>(static_cast<int>(action) + 1); }

Action for_dtype(DType dtype, Action f32, Action f16, Action bf16) {
  return dtype == DType::F32 ? f32 : dtype == DType::F16 ? f16 : bf16;
}

bool is_fused_dtype(DType dtype) { return dtype == DType::F32 || dtype == DType::F16 || dtype == DType::BF16; }

}  // namespace

std::optional<Fusible> fusible_of(const Op& op, std::string_view isa) {
  const auto* kernels = simd::table_for<simd::FusedKernels>(isa);
  const Type& written = (op.into != nullptr ? op.into : op.result)->type;
  const auto suits = [](const Value* value) { return is_fused_dtype(value->type.dtype); };
  if (kernels == nullptr || kernels->interpret == nullptr || !is_fused_dtype(written.dtype) ||
      !std::ranges::all_of(op.operands, suits)) {
    return std::nullopt;
  }
  const int64_t min_columns = kernels->compile({}) != nullptr ? 1 : kMinInterpretedColumns;
  const auto only_if = [&](bool holds, std::optional<Action> action = {}) {
    return holds ? std::optional(Fusible{action, kernels, min_columns}) : std::nullopt;
  };
  switch (op.kind()) {
    case OpKind::Map: {
      const auto* found = std::ranges::find(kFusedFunctions, op.info->function, &FusedFunction::function);
      return found != kFusedFunctions.end() ? only_if(true, found->action) : std::nullopt;
    }
    case OpKind::Cast: {
      const DType from = op.operands[0]->type.dtype;
      const Conversion how = conversion_of(op);
      const bool is_plain = written.dtype == DType::F32 || (how.rounding == Rounding::Even && !how.saturate);
      return only_if(is_plain && from != written.dtype && op.integer("relu") == 0);
    }
    case OpKind::Copy:  // A copy keeps the bits of a NaN, which widening would not.
      return only_if(written.dtype == DType::F32);
    case OpKind::Reduce:
      return only_if(
          written.dtype == DType::F32 && op.info->function == Function::Add && axis_of(op) == written.rank() - 1,
          Action::Sum);
    default:
      return std::nullopt;
  }
}

FusedLoop::FusedLoop(std::span<const Member> members, int64_t columns, size_t scratch_base)
    : kernels_(members.front().op.kernels),
      kernel_(kernels_->interpret),
      columns_(columns),
      scratch_base_(scratch_base) {
  for (const Member& member : members) add(member);
  for (const Temporary& each : temporaries_ | std::views::reverse) {
    if (each.spill) steps_.insert(steps_.begin() + static_cast<ptrdiff_t>(each.step), {Action::Store, *each.spill});
  }
  joins_rows_ = sums_.empty() && std::ranges::all_of(steps_, [&](const simd::Step& step) {
                  return step.operand.row_bytes == columns * step.operand.step_bytes;
                });
}

void FusedLoop::add(const Member& member) {
  const auto& [op, inputs, out, is_kept, streams] = member;
  const bool swaps = held_ != inputs.front().address.base && held_ == inputs.back().address.base;
  if (!swaps) load(inputs.front());
  if (op.sums()) {
    sums_.push_back({reserve(kReduceLanes * sizeof(float)), out.address});
    steps_.push_back({Action::Sum, sums_.back().partials});
    return;
  }
  if (op.action == Action::Mul && inputs[0].address.base == inputs[1].address.base) {
    steps_.push_back({Action::Square});
  } else if (op.action && inputs.size() == 2) {
    const auto [address, is_spread] = source_of(inputs[swaps ? 0 : 1]);
    const Action action =
        swaps ? std::ranges::find(kFusedFunctions, *op.action, &FusedFunction::action)->swapped : *op.action;
    steps_.push_back({is_spread ? spread_form(action) : action, address});
  } else if (op.action) {
    steps_.push_back({*op.action});
  }
  held_ = out.address.base;
  if (is_kept) {
    steps_.push_back(
        {for_dtype(out.dtype, streams ? Action::Stream : Action::Store, Action::StoreF16, Action::StoreBf16),
         out.address});
    // A narrow store rounds only its copy.
    if (out.dtype != DType::F32) held_.reset();
    return;
  }
  if (out.dtype != DType::F32) steps_.push_back({out.dtype == DType::F16 ? Action::RoundF16 : Action::RoundBf16});
  temporaries_.push_back({out.address.base, steps_.size()});
}

void FusedLoop::load(const Operand& operand) {
  if (held_ == operand.address.base) return;
  held_ = operand.address.base;
  const bool is_temporary = std::ranges::count(temporaries_, operand.address.base, &Temporary::base) > 0;
  if (operand.dtype != DType::F32 && operand.address.step_bytes != 0 && !is_temporary) {
    steps_.push_back({operand.dtype == DType::F16 ? Action::LoadF16 : Action::LoadBf16, operand.address});
    return;
  }
  const auto [address, is_spread] = source_of(operand);
  steps_.push_back({is_spread ? Action::LoadSpread : Action::Load, address});
}

FusedLoop::Source FusedLoop::source_of(const Operand& operand) {
  const auto temporary = std::ranges::find(temporaries_, operand.address.base, &Temporary::base);
  if (temporary != temporaries_.end()) {
    if (!temporary->spill) temporary->spill = reserve(simd::kAccumulatorBytes);
    return {*temporary->spill, false};
  }
  const bool is_spread = operand.address.step_bytes == 0;
  if (operand.dtype == DType::F32) return {operand.address, is_spread};
  steps_.push_back({operand.dtype == DType::F16 ? Action::WidenF16 : Action::WidenBf16, operand.address});
  return {{scratch_base_}, is_spread};
}

simd::Address FusedLoop::reserve(int64_t bytes) {
  scratch_bytes_ += bytes;
  return {scratch_base_, scratch_bytes_ - bytes};
}

void FusedLoop::fetch(simd::Address ahead, int64_t first, int64_t last, int64_t whole) {
  joins_rows_ &= ahead.row_bytes == columns_ * ahead.step_bytes && last - first == whole;
  ahead.offset_bytes += columns_ * ahead.step_bytes * first / whole;
  ahead.step_bytes = (ahead.step_bytes * simd::kFetchScale * (last - first) + whole - 1) / whole;
  // Requests that are spread through the program stall it less than a burst does.
  const auto earlier = std::ranges::count(steps_, Action::Fetch, &simd::Step::action);
  auto place = steps_.begin() + std::ssize(steps_) * (earlier * 3 % 5) / 5;
  if (place != steps_.begin() && simd::widens(place[-1].action)) --place;
  steps_.insert(place, {Action::Fetch, ahead});
}

void FusedLoop::compile() {
  if (const simd::FusedKernel compiled = kernels_->compile(steps_)) kernel_ = compiled;
}

}  // namespace tilewright
