#include "vm/strips.h"

#include <algorithm>
#include <memory>
#include <vector>

#include "vm/strip_plan.h"

namespace tilewright::vm {

bool is_worth_strips(const RowGroup& group, bool writes_output) {
  return group.size() > 1 || group.widest_bytes() >= (writes_output ? kStripBytes / 2 : 2 * kBatchBytes);
}

Chain plan_chain(const RowGroup& group, const LastUses& last_uses, std::string_view isa) {
  const std::vector<const Op*>& ops = group.members();
  Chain chain{.links = std::vector<Link>(ops.size()), .row_axes = group.row_axes()};
  const auto link_of = [&](const Value* value) {
    const auto found = std::ranges::find(ops, value->producer);
    return found != ops.end() ? static_cast<int>(found - ops.begin()) : -1;
  };
  for (size_t i = 0; i < ops.size(); ++i) {
    for (const Value* operand : ops[i]->operands) chain.links[i].sources.push_back(link_of(operand));
    chain.links[i].fusible = fusible_of(*ops[i], isa);
    const auto ending = last_uses.find(ops[i]);
    if (ending == last_uses.end()) continue;
    for (const Value* value : ending->second) {
      if (link_of(value) >= 0) chain.links[link_of(value)].last_reader = static_cast<int>(i);
    }
  }
  return chain;
}

bool run_in_strips(const Chain& chain, Core& core, Host& host) {
  if (core.dry_run != nullptr || core.watch.recording()) return false;
  std::shared_ptr<StripPlan>& plan = host.strip_plans[chain.number % host.strip_plans.size()];
  if (plan == nullptr) plan = std::make_shared<StripPlan>();
  if (!plan->prepare(chain, core, host)) return false;
  plan->run(host);
  return true;
}

}  // namespace tilewright::vm
