#include "analysis/aliasing.h"

#include <algorithm>
#include <unordered_map>

#include "analysis/geometry.h"
#include "analysis/ranges.h"

namespace tilewright {
namespace {

bool stays_inside_source(const Op& op) {
  return op.kind() == OpKind::Slice ? op.choice<Bounds>("bounds") != Bounds::Unchecked : op.kind() != OpKind::Restride;
}

/// Tells apart the slots of a buffer, which are tiles of it, or slices along its first axis.
Reach narrowed(const Reach& whole, const Value* view, const Value* root) {
  for (; view->producer->operands[0] != root; view = view->producer->operands[0]) {
    if (!stays_inside_source(*view->producer)) return whole;
  }
  const Op& cut = *view->producer;
  if ((cut.kind() != OpKind::Slice && cut.kind() != OpKind::Tile) || !stays_inside_source(cut)) return whole;
  if (view->type.elements() == kDynamic || root->type.elements() <= 0) return whole;
  const Range start = Ranges().of(cut.operands[1]);
  if (cut.kind() == OpKind::Tile)
    return whole.part(start.least, start.most + static_cast<double>(bytes_of(view->type)));
  const int64_t row_bytes = bytes_of(root->type) / root->type.shape[0];
  return whole.part(start.least * static_cast<double>(row_bytes),
                    (start.most + static_cast<double>(view->type.shape[0])) * static_cast<double>(row_bytes));
}

}  // namespace

Value* root_of(Value* view) {
  while (view->producer != nullptr && view->producer->info->has(kAliases)) view = view->producer->operands[0];
  return view;
}

const Value* root_of(const Value* view) { return root_of(const_cast<Value*>(view)); }

Reach Reach::part(double first_byte, double end_byte) const {
  const auto inside = [&](double distance) {
    return begin +
           static_cast<int64_t>(std::clamp(distance, 0.0, static_cast<double>(std::min(end - begin, kMaxElements))));
  };
  return {space, buffer, inside(first_byte), inside(end_byte), is_ours};
}

bool Reach::overlaps(const Reach& other) const {
  const bool shares_memory = buffer == other.buffer || buffer == kAnywhere || other.buffer == kAnywhere;
  return space == other.space && shares_memory && begin < other.end && other.begin < end;
}

Reach reach_of(const Value* view) {
  const Value* root = root_of(view);
  Reach reach{root->type.space, made_by(root, OpKind::Get) ? Reach::kAnywhere : root->id};
  if (!made_by(root, OpKind::Alloc)) return reach;
  reach.is_ours = root->producer->choice<Origin>("origin") == Origin::Ours;
  const int64_t address = root->producer->integer("address");
  if (address < 0 || root->type.elements() == kDynamic) return reach;
  reach.buffer = Reach::kPlaced;
  reach.begin = address;
  reach.end = address + bytes_of(root->type);
  return view != root ? narrowed(reach, view, root) : reach;
}

bool may_alias(const Value* first, const Value* second) {
  first = root_of(first);
  second = root_of(second);
  if (first == second || made_by(first, OpKind::Get) || made_by(second, OpKind::Get)) return true;
  const auto may_be_shared = [](const Value* root) { return root->producer == nullptr && !root->is_unaliased; };
  return (may_be_shared(first) && may_be_shared(second)) || reach_of(first).overlaps(reach_of(second));
}

std::vector<bool> written_parameters(const Kernel& kernel) {
  std::unordered_map<const Value*, std::vector<const Value*>> held_by_variable;
  std::vector<const Value*> pending;
  walk(kernel.body, [&](const Op& op) {
    if (op.into != nullptr) pending.push_back(op.into);
    if (op.kind() == OpKind::Set) held_by_variable[op.operands[0]].push_back(op.operands[1]);
  });
  std::vector<bool> written(kernel.values.size());
  while (!pending.empty()) {
    const Value* root = root_of(pending.back());
    pending.pop_back();
    if (made_by(root, OpKind::Get)) root = root->producer->operands[0];
    if (written[root->id]) continue;
    written[root->id] = true;
    const auto& held = held_by_variable[root];
    pending.insert(pending.end(), held.begin(), held.end());
  }
  std::vector<bool> result;
  result.reserve(kernel.body.arguments.size());
  for (const Value* parameter : kernel.body.arguments) result.push_back(written[parameter->id]);
  return result;
}

Value* passed_tensor(const Region& task, Value* view) {
  if (view == nullptr || view->type.is_scalar() || view->type.space != Space::Global) return nullptr;
  while (encloses(&task, view->region)) {
    if (view->producer == nullptr) return nullptr;
    if (!view->producer->info->has(kAliases) && view->producer->kind() != OpKind::Get) return nullptr;
    view = view->producer->operands[0];
  }
  return view;
}

std::vector<std::pair<const Value*, bool>> tensors_passed_to(const Op& task) {
  std::vector<std::pair<const Value*, bool>> tensors;
  std::unordered_map<const Value*, size_t> positions;
  const auto note = [&](Value* view, bool writes) {
    view = passed_tensor(task.regions.front(), view);
    if (view == nullptr) return;
    const auto [position, is_first] = positions.try_emplace(view, tensors.size());
    if (is_first) tensors.emplace_back(view, false);
    tensors[position->second].second |= writes;
  };
  walk(task.regions.front(), [&](const Op& op) {
    // What a variable is given may be written through it.
    for (Value* operand : op.operands) note(operand, op.kind() == OpKind::Set);
    note(op.into, true);
  });
  return tensors;
}

std::string_view name_behind(const Value* view) {
  const bool is_root = view->producer == nullptr || !view->producer->info->has(kAliases);
  const std::string_view wider = is_root ? "" : name_behind(view->producer->operands[0]);
  return wider.empty() ? view->name : wider;
}

}  // namespace tilewright
