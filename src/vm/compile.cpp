#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "analysis/aliasing.h"
#include "chip/chip.h"
#include "ir/infer.h"
#include "ir/instructions.h"
#include "numeric/fault.h"
#include "tile/instruction.h"
#include "vm/code.h"
#include "vm/describe_kernel.h"
#include "vm/lifetimes.h"
#include "vm/observation.h"
#include "vm/poison.h"
#include "vm/strips.h"

namespace tilewright::vm {
namespace {

constexpr uint32_t kUnassigned = UINT32_MAX;

bool is_index(DType dtype) { return dtype == DType::I32 || dtype == DType::I64; }

/// The dedicated instruction for a function on indices. Greater-than is less-than with its operands swapped.
std::optional<Opcode> index_opcode(Function function) {
  switch (function) {
    case Function::Add:
      return Opcode::Add;
    case Function::Sub:
      return Opcode::Sub;
    case Function::Mul:
      return Opcode::Mul;
    case Function::Div:
      return Opcode::Div;
    case Function::Rem:
      return Opcode::Rem;
    case Function::Min:
      return Opcode::Min;
    case Function::Max:
      return Opcode::Max;
    case Function::Lt:
    case Function::Gt:
      return Opcode::Less;
    case Function::Le:
    case Function::Ge:
      return Opcode::LessEqual;
    case Function::Eq:
      return Opcode::Equal;
    case Function::Ne:
      return Opcode::NotEqual;
    default:
      return std::nullopt;
  }
}

/// The instruction for an op that needs nothing but its site.
std::optional<Opcode> plain_opcode(OpKind kind) {
  switch (kind) {
    case OpKind::Select:
      return Opcode::Select;
    case OpKind::Load:
      return Opcode::Load;
    case OpKind::Store:
      return Opcode::Store;
    case OpKind::Atomic:
      return Opcode::Atomic;
    case OpKind::SetFlag:
      return Opcode::SetFlag;
    case OpKind::WaitFlag:
      return Opcode::WaitFlag;
    case OpKind::SetCrossFlag:
      return Opcode::SetCrossFlag;
    case OpKind::WaitCrossFlag:
      return Opcode::WaitCrossFlag;
    case OpKind::SyncAll:
      return Opcode::SyncAll;
    case OpKind::Print:
      return Opcode::Print;
    case OpKind::Assert:
      return Opcode::Assert;
    case OpKind::Rank:
    case OpKind::Ranks:
    case OpKind::RemotePut:
    case OpKind::RemoteGet:
    case OpKind::Notify:
    case OpKind::Await:
      return Opcode::Remote;
    default:
      return std::nullopt;
  }
}

bool leaves_early(const Region& body) {
  return std::ranges::any_of(body.ops, [](const Op& op) {
    return op.kind() == OpKind::Break || (op.kind() == OpKind::If && std::ranges::any_of(op.regions, leaves_early));
  });
}

std::string display_name(const Value* value) {
  const Value* root = root_of(value);
  const bool is_parameter = root->producer == nullptr && !root->name.empty();
  while (value->name.empty() && value != root) value = value->producer->operands[0];
  if (value->name.empty()) return "a tensor";
  if (is_parameter && value->name != root->name) return fmt::format("`{}` (a view of `{}`)", value->name, root->name);
  return fmt::format("`{}`", value->name);
}

/// The views that ops write, and those that these were cut from.
std::vector<bool> find_written_views(const Kernel& kernel) {
  std::vector<bool> written(kernel.values.size());
  walk(kernel.body, [&](const Op& op) {
    for (const Value* view = op.into; view != nullptr && !written[view->id];) {
      written[view->id] = true;
      view = view->producer != nullptr && view->producer->info->has(kAliases) ? view->producer->operands[0] : nullptr;
    }
  });
  return written;
}

/// The parameters whose elements no op reads, under any name.
std::set<const Value*> find_pure_outputs(const Kernel& kernel) {
  std::set<const Value*> outputs(kernel.body.arguments.begin(), kernel.body.arguments.end());
  std::erase_if(outputs, [](const Value* parameter) { return !parameter->is_unaliased; });
  walk(kernel.body, [&](const Op& op) {
    if (op.info->has(kAliases) || op.info->has(kMeasures)) return;
    for (const Value* operand : op.operands) outputs.erase(root_of(operand));
    if (op.info->has(kReadsInto) && op.into != nullptr) outputs.erase(root_of(op.into));
  });
  return outputs;
}

bool holds(const Region& region, OpKind kind) {
  bool found = false;
  walk(region, [&](const Op& op) { found |= op.kind() == kind; });
  return found;
}

bool is_orchestration(const Op& op) {
  for (const Op* outer = op.parent->parent; outer != nullptr; outer = outer->parent->parent) {
    if (outer->kind() == OpKind::Task || outer->info->has(kForks)) return false;
  }
  return true;
}

/// Whether `TaskOrder` must hear of an op of the orchestration before it runs.
bool precedes_tasks(const Op& op) {
  const OpKind kind = op.kind();
  const bool touches_memory = kind == OpKind::Load || op.into != nullptr ||
                              (op.info->has(kComputes) && op.result != nullptr && !op.result->type.is_scalar());
  return kind == OpKind::Submission || kind == OpKind::Untrack || touches_memory;
}

class Compiler {
 public:
  Compiler(const Kernel& kernel, std::string_view isa, bool observable, const Chip& chip)
      : kernel_(kernel),
        isa_(isa),
        registers_(kernel.values.size(), kUnassigned),
        last_uses_(find_last_uses(kernel)),
        detachable_(find_detachable_tasks(kernel)),
        exposed_(find_exposed_memory(kernel)),
        written_(find_written_views(kernel)),
        outputs_(find_pure_outputs(kernel)) {
    for (size_t space = 0; space < code_.arenas.size(); ++space) {
      code_.arenas[space] = {.exposed_begin = exposed_.placed[space].begin, .exposed_end = exposed_.placed[space].end};
    }
    code_.arenas[static_cast<size_t>(Space::Vec)].reserved_bytes = chip.capacity_of(Space::Vec);
    code_.observable = observable;
    code_.orders_tasks = holds(kernel.body, OpKind::Submission) && holds(kernel.body, OpKind::Await);
    if (code_.orders_tasks) movable_ = find_movable_tasks(kernel);
    if (observable) detachable_.clear();
    if (!observable && !code_.orders_tasks) return;
    code_.info = describe_kernel(kernel);
    walk(kernel.body, [&](const Op& op) { observed_.emplace(&op, &code_.info.sites[observed_.size()]); });
  }

  Code compile() && {
    code_.name = kernel_.name;
    code_.location = kernel_.location;
    code_.detaches_tasks = !detachable_.empty();
    const std::vector<bool> written = written_parameters(kernel_);
    for (const Value* parameter : kernel_.body.arguments) {
      code_.parameters.push_back({describe(parameter), parameter->type, written[code_.parameters.size()]});
    }
    add_region(kernel_.body);
    code_.main = {.end = add({Opcode::End}), .last_view = code_.view_count};
    return std::move(code_);
  }

 private:
  struct Loop {
    std::vector<uint32_t> breaks;
    std::vector<uint32_t> continues;
  };

  uint32_t register_of(const Value* value) {
    uint32_t& index = registers_[value->id];
    if (index != kUnassigned) return index;
    if (!value->type.is_scalar()) return index = code_.view_count++;
    code_.initial_scalars.push_back(value->constant.value_or(Scalar{}));
    return index = static_cast<uint32_t>(code_.initial_scalars.size() - 1);
  }

  Register describe(const Value* value) {
    const bool is_view = !value->type.is_scalar();
    return {register_of(value), is_view, value->type.dtype, is_view ? display_name(value) : value->name};
  }

  Site& make_site(const Op& op) {
    Site& site = *code_.sites.emplace_back(std::make_unique<Site>(Site{.location = op.location, .info = op.info}));
    for (const Value* operand : op.operands) site.operands.push_back(describe(operand));
    if (op.into != nullptr) site.into = describe(op.into);
    if (op.result != nullptr) site.result = op.result->type;
    if (!observed_.empty()) site.observed = observed_.at(&op);
    if (!observed_.empty() && op.kind() == OpKind::Task) {
      for (const auto& [tensor, writes] : tensors_passed_to(op)) site.operands.push_back(describe(tensor));
    }
    for (const AttributeInfo& info : op.info->attributes) {
      const Attribute& attribute = op.attribute(info.name);
      if (const auto* word = std::get_if<Word>(&attribute)) {
        site.settings.push_back(word->position);
      } else if (const auto* text = std::get_if<std::string>(&attribute)) {
        site.texts.push_back(*text);
      } else if (const auto* list = std::get_if<Shape>(&attribute)) {
        site.settings.insert(site.settings.end(), list->begin(), list->end());
      } else {
        site.settings.push_back(std::get<int64_t>(attribute));
      }
    }
    return site;
  }

  [[nodiscard]] uint32_t here() const { return static_cast<uint32_t>(code_.instructions.size()); }

  uint32_t add(const Instruction& instruction) {
    code_.instructions.push_back(instruction);
    return here() - 1;
  }

  uint32_t add(Instruction instruction, Opcode opcode) {
    instruction.opcode = opcode;
    return add(instruction);
  }

  void announce(Moment moment, const Op& op, const Site& site) {
    if (!code_.observable || !is_announced(op, *site.observed)) return;
    const uint32_t result = op.result != nullptr ? register_of(op.result) : 0;
    add({.opcode = Opcode::Observe, .result = result, .b = static_cast<uint32_t>(moment), .site = &site});
  }

  [[nodiscard]] bool is_ordered(const Op& op) const { return code_.orders_tasks && is_orchestration(op); }

  [[nodiscard]] bool writes_output(const Op& op) const {
    return op.into != nullptr && outputs_.contains(root_of(op.into));
  }

  void land(uint32_t jump, uint32_t target) { code_.instructions[jump].target = target; }

  void add_region(const Region& region) {
    for (auto next = region.ops.begin(); next != region.ops.end();) {
      RowGroup group;
      while (next != region.ops.end() && group.admit(*next)) ++next;
      if (group.size() == 0) {
        add_statement(*next++);
      } else if (!code_.observable && is_worth_strips(group, writes_output(*group.members().front())) &&
                 !is_ordered(*group.members().front())) {
        add_chain(group);
      } else {
        for (const Op* op : group.members()) add_statement(*op);
      }
    }
  }

  void add_chain(const RowGroup& group) {
    const std::vector<const Op*>& ops = group.members();
    Site& site = make_site(*ops.front());
    site.chain = plan_chain(group, last_uses_, isa_);
    site.chain.number = chains_++;
    const uint32_t strips = add({.opcode = Opcode::Strips, .site = &site});
    for (size_t i = 0; i < ops.size(); ++i) {
      site.chain.links[i].instruction = here();
      site.chain.links[i].writes_output = writes_output(*ops[i]);
      add_statement(*ops[i]);
    }
    land(strips, here());
    for (const Op* op : ops) add_releases(*op);
  }

  void add_statement(const Op& op) {
    try {
      add_op(op);
    } catch (const Fault& fault) {
      throw Error({op.location, fault.what(), fault.hint});
    }
    add_releases(op);
  }

  void add_releases(const Op& op) {
    const auto ending = last_uses_.find(&op);
    if (ending == last_uses_.end()) return;
    for (const Value* value : ending->second) add({.opcode = Opcode::Release, .a = register_of(value)});
  }

  void add_op(const Op& op) {
    Site& site = make_site(op);
    Instruction base{.result = op.result != nullptr ? register_of(op.result) : 0, .site = &site};
    const std::array<uint32_t*, 3> fields = {&base.a, &base.b, &base.c};
    for (size_t i = 0; i < std::min(fields.size(), site.operands.size()); ++i) *fields[i] = site.operands[i].index;
    if (!op.operands.empty()) base.dtype = op.operands[0]->type.dtype;

    announce(Moment::Enter, op, site);
    if (is_ordered(op) && precedes_tasks(op)) add(base, Opcode::Order);
    const bool gives_view = op.result != nullptr && !op.result->type.is_scalar();
    if (op.kind() == OpKind::Instruction) {
      bind_instruction(op, site);
      add(base, Opcode::Compute);
    } else if (op.info->has(kComputes) && (gives_view || op.into != nullptr)) {
      site.tile_op = bind_tile_op(op, isa_);
      add(base, Opcode::Compute);
    } else if (gives_view && (op.info->has(kAliases) || op.kind() == OpKind::Alloc)) {
      if (op.kind() == OpKind::Alloc) reserve_arena(op);
      site.is_exposed = exposed_.allocs.contains(&op);
      site.is_written = written_[op.result->id];
      add(base, Opcode::MakeView);
      if (op.kind() == OpKind::Alloc && is_ordered(op)) add(base, Opcode::Order);
    } else if (!op.regions.empty()) {
      add_control(op, base, site);
    } else {
      add_scalar_op(op, base, site);
    }
    code_.adds_atomically |= site.info->has(kAtomic);
    announce(Moment::Leave, op, site);
  }

  void bind_instruction(const Op& op, Site& site) const {
    const isa::Signature signature = signature_of(op);
    site.info = &meaning_of(signature);
    site.tile_op = std::make_unique<BoundInstruction>(signature, isa_);
    if (signature.has_scratch) site.scratch = site.operands.back();
    site.operands.resize(signature.operands.size());
  }

  void reserve_arena(const Op& alloc) {
    const Type& type = alloc.result->type;
    const int64_t address = alloc.integer("address");
    int64_t& bytes = code_.arenas[static_cast<size_t>(type.space)].bytes;
    if (address >= 0) bytes = std::max(bytes, address + (type.elements() * bytes_of(type.dtype)));
  }

  void add_scalar_op(const Op& op, Instruction base, Site& site) {
    const Opcode move = op.operands.empty() || op.operands[0]->type.is_scalar() ? Opcode::Move : Opcode::MoveView;
    switch (op.kind()) {
      case OpKind::Map: {
        const auto opcode = is_index(base.dtype) ? index_opcode(op.info->function) : std::nullopt;
        if (opcode && (op.info->function == Function::Gt || op.info->function == Function::Ge))
          std::swap(base.a, base.b);
        if (op.operands.size() == 1) base.b = base.a;
        add(base, opcode.value_or(Opcode::Apply));
        return;
      }
      case OpKind::Cast:
        site.conversion = conversion_of(op);
        add(base, base.dtype == DType::I32 && site.result.dtype == DType::I64 ? Opcode::Move : Opcode::Convert);
        return;
      case OpKind::Bitcast:
        add(base, Opcode::Reinterpret);
        return;
      case OpKind::Dim:
      case OpKind::Valid:
        base.b = static_cast<uint32_t>(axis_of(op));
        add(base, op.kind() == OpKind::Dim ? Opcode::Dim : Opcode::Valid);
        return;
      case OpKind::Set:
        base.result = std::exchange(base.a, base.b);
        [[fallthrough]];
      case OpKind::Get:
        add(base, move);
        return;
      case OpKind::Break:
        loops_.back().breaks.push_back(add(base, Opcode::Jump));
        return;
      case OpKind::Continue:
        loops_.back().continues.push_back(add(base, Opcode::Jump));
        return;
      case OpKind::RemotePut:
        if (op.choice<Combine>("combine") == Combine::Add) site.tile_op = bind_tile_op(op, isa_);
        break;
      case OpKind::Submission:
      case OpKind::Untrack:
      case OpKind::Annotation:
      case OpKind::Var:
      case OpKind::Barrier:  // A core runs its ops in order, so its pipes are always drained.
        return;
      default:
        break;
    }
    const auto opcode = plain_opcode(op.kind());
    if (!opcode) refuse(op);
    code_.prints |= op.kind() == OpKind::Print;
    code_.signals_across_blocks |=
        op.kind() == OpKind::SetCrossFlag && op.choice<CrossScope>("scope") == CrossScope::Kind;
    const bool is_external = opcode == Opcode::Print && op.info->has(kEngineOnly);
    code_.calls_out |= is_external;
    add(base, is_external ? Opcode::External : *opcode);
  }

  void add_control(const Op& op, Instruction base, Site& site) {
    switch (op.kind()) {
      case OpKind::For:
      case OpKind::While:
        add_loop(op, base);
        return;
      case OpKind::If: {
        const uint32_t test = add(base, Opcode::JumpUnless);
        add_region(op.regions.front());
        const uint32_t skip = op.regions.back().ops.empty() ? test : add(base, Opcode::Jump);
        land(test, here());
        add_region(op.regions.back());
        land(skip, here());
        return;
      }
      case OpKind::Task:
        add_task(op, base, site);
        return;
      case OpKind::Mixed:
        add_lanes_in_turn(op, base);
        return;
      case OpKind::Blocks:
      case OpKind::Cores:
        if (inside_cores_) throw Fault("a cube or vector core cannot launch other cores", "launch from outside it");
        inside_cores_ = op.kind() == OpKind::Cores;
        add_fork(op, add(base, inside_cores_ ? Opcode::Cores : Opcode::Blocks), site);
        inside_cores_ = false;
        return;
      default:
        refuse(op);
    }
  }

  void add_task(const Op& op, Instruction base, Site& site) {
    const Region& body = op.regions.front();
    const uint32_t first = here();
    if (is_ordered(op)) {
      site.waits_for_peers = holds(body, OpKind::Await);
      site.writes_to_peers = holds(body, OpKind::Notify) || holds(body, OpKind::RemotePut);
      add(base, Opcode::Order);
    }
    if (detachable_.contains(&op)) add(base, Opcode::Task);
    if (here() == first || !(detachable_.contains(&op) || movable_.contains(&op))) return add_region(body);
    add_fork(op, here() - 1, site);
    land(first, here());
  }

  /// Lowering's own regions have no flags until they are split, so one core can do all their work.
  void add_lanes_in_turn(const Op& mixed, Instruction base) {
    if (mixed.choice<Origin>("origin") != Origin::Ours) refuse(mixed);
    const Region& body = mixed.regions.front();
    base.result = register_of(body.arguments[0]);
    for (int lane = 0; lane < (is_used_in(body, body.arguments[0]) ? kLanes : 1); ++lane) {
      base.a = static_cast<uint32_t>(code_.initial_scalars.size());
      code_.initial_scalars.push_back({lane});
      add(base, Opcode::Move);
      add_region(body);
    }
  }

  void add_loop(const Op& op, Instruction base) {
    const Region& body = op.regions.front();
    const bool counted = op.kind() == OpKind::For;
    loops_.emplace_back();
    if (counted) {
      base.result = register_of(body.arguments[0]);
      loops_.back().breaks.push_back(add(base, Opcode::LoopStart));
    }
    base.target = here();
    // A counted loop that can be left early may be polling, with a limit on its tries.
    if (counted && leaves_early(body)) add({.opcode = Opcode::Repeat, .target = here() + 1, .site = base.site});
    announce(Moment::Iterate, op, *base.site);
    add_region(body);
    const uint32_t back_edge = add(base, counted ? Opcode::LoopNext : Opcode::Repeat);
    for (const uint32_t jump : loops_.back().continues) land(jump, back_edge);
    for (const uint32_t jump : loops_.back().breaks) land(jump, here());
    loops_.pop_back();
  }

  void add_fork(const Op& op, uint32_t fork, Site& site) {
    for (const Region& region : op.regions) {
      Routine routine{.start = here(), .first_view = code_.view_count};
      for (const Value* argument : region.arguments) routine.argument.push_back(register_of(argument));
      const bool is_new_core = !region.ops.empty() && op.kind() != OpKind::Task;
      if (is_new_core) announce(Moment::Start, op, site);
      add_region(region);
      if (is_new_core) announce(Moment::Finish, op, site);
      routine.end = add({Opcode::End});
      routine.last_view = code_.view_count;
      capture(region, routine);
      site.routines.push_back(std::move(routine));
    }
    land(fork, here());
  }

  void capture(const Region& region, Routine& routine) {
    std::set<uint32_t> scalars;
    std::set<uint32_t> views;
    const auto note = [&](const Value* value) {
      if (value == nullptr || value->constant || encloses(&region, value->region)) return;
      (value->type.is_scalar() ? scalars : views).insert(register_of(value));
    };
    walk(region, [&](const Op& op) {
      std::ranges::for_each(op.operands, note);
      note(op.into);
    });
    routine.scalars.assign(scalars.begin(), scalars.end());
    routine.views.assign(views.begin(), views.end());
  }

  [[noreturn]] static void refuse(const Op& op) {
    throw Fault(fmt::format("`{}` cannot run as it stands", op.info->name), "run the pass that lowers it first");
  }

  const Kernel& kernel_;
  std::string_view isa_;
  std::vector<uint32_t> registers_;
  LastUses last_uses_;
  std::unordered_set<const Op*> detachable_;
  std::unordered_set<const Op*> movable_;
  ExposedMemory exposed_;
  std::vector<bool> written_;
  std::set<const Value*> outputs_;
  std::unordered_map<const Op*, const SiteInfo*> observed_;
  std::vector<Loop> loops_;
  uint32_t chains_ = 0;
  bool inside_cores_ = false;
  Code code_;
};

}  // namespace

Code compile(const Kernel& kernel, std::string_view isa, bool observable, std::string_view chip) {
  return Compiler(kernel, isa, observable, chip_named(chip, kernel.location)).compile();
}

}  // namespace tilewright::vm
