#include <algorithm>
#include <array>
#include <new>
#include <string>

#include "numeric/fault.h"
#include "vm/access.h"
#include "vm/compute.h"
#include "vm/core.h"
#include "vm/external.h"
#include "vm/memory_ops.h"
#include "vm/observation.h"
#include "vm/remote_ops.h"
#include "vm/strips.h"

namespace tilewright::vm {
namespace {

constexpr int64_t kWorkPerIteration = 32;
// A dry run is given up when it has taken this many steps and they are small, since it is itself serial work.
constexpr int64_t kFreeDryRunSteps = 256;
constexpr int64_t kWorkPerDryRunStep = 512;

Scalar wrapped(uint64_t bits, DType dtype) {
  return {dtype == DType::I32 ? static_cast<int32_t>(bits) : static_cast<int64_t>(bits)};
}

uint64_t bits_of(Scalar value) { return static_cast<uint64_t>(value.bits); }
Scalar truth(bool holds) { return {holds ? 1 : 0}; }
bool in_range(int64_t index, int64_t stop, int64_t step) { return step > 0 ? index < stop : index > stop; }

Stop count_iteration(Core& core, Host& host) {
  host.charge(kWorkPerIteration);
  if (core.dry_run == nullptr) [[likely]]
    return Stop::None;
  const int64_t steps = ++core.dry_run->steps;
  return steps > kFreeDryRunSteps + (core.dry_run->work / kWorkPerDryRunStep) ? Stop::Opaque : Stop::None;
}

Stop watch_for_spin(Core& core, Host& host) {
  if (core.dry_run != nullptr) return count_iteration(core, host);
  host.charge(kWorkPerIteration);
  const SpinWatch::Verdict verdict = core.watch.repeat(core);
  if (verdict == SpinWatch::Verdict::Working) return Stop::None;
  return verdict == SpinWatch::Verdict::Spinning ? Stop::Spinning : Stop::Polling;
}

/// The choices of the `defect` of an `assert`.
constexpr std::array kAssertedDefects = {Defect::None, Defect::Unsupported, Defect::OutOfBounds, Defect::Precondition};

Stop report(const Instruction& instruction, Core& core, Host& host) {
  const Site& site = *instruction.site;
  const bool asserts = instruction.opcode == Opcode::Assert;
  host.products.finish();
  std::string text;
  const Stop stop = format_operands(site, asserts ? 1 : 0, core, text);
  if (stop != Stop::None) return stop;
  if (asserts) throw Fault(text, site.texts[1], kAssertedDefects.at(site.settings[1]));
  core.watch.progressed();
  host.print(text);
  return Stop::None;
}

bool holds_throughout(const Tile& bools, const std::byte* data, int axis) {
  if (axis == bools.rank) return *data != std::byte{0};
  for (int64_t i = 0; i < bools.valid[axis]; ++i) {
    if (!holds_throughout(bools, data + (i * bools.stride_elems[axis]), axis + 1)) return false;
  }
  return true;
}

Stop check_assertion(const Instruction& instruction, Core& core, Host& host) {
  const Register& condition = instruction.site->operands[0];
  if (!condition.is_view) return core.scalars[condition.index].bits != 0 ? Stop::None : report(instruction, core, host);
  host.products.finish();
  const View& view = core.views[condition.index];
  const Stop stop = announce(core, view, accessed_range(view, condition.name), false);
  // A dry run computes nothing, so it leaves the verdict to the real one.
  if (stop != Stop::None || core.dry_run != nullptr) return stop;
  intercepted(core, {std::array{&view}});
  return holds_throughout(view, view.data, 0) ? Stop::None : report(instruction, core, host);
}

Stop interpret(Core& core, Host& host) {
  const Instruction* const code = core.code.instructions.data();
  Scalar* const scalars = core.scalars.data();
  for (uint32_t next = core.pc;;) {
    core.pc = next++;
    const Instruction& in = code[core.pc];
    // Some opcodes name views in these fields, so the registers are looked up only on use.
    const auto a = [&] { return scalars[in.a]; };
    const auto b = [&] { return scalars[in.b]; };
    const auto c = [&] { return scalars[in.c]; };
    const auto give = [&](Scalar value) { scalars[in.result] = value; };
    Stop stop = Stop::None;
    // clang-format off
    switch (in.opcode) {
      case Opcode::Add: give(wrapped(bits_of(a()) + bits_of(b()), in.dtype)); continue;
      case Opcode::Sub: give(wrapped(bits_of(a()) - bits_of(b()), in.dtype)); continue;
      case Opcode::Mul: give(wrapped(bits_of(a()) * bits_of(b()), in.dtype)); continue;
      case Opcode::Div: give(b().bits > 0 ? Scalar{a().bits / b().bits} : apply(Function::Div, in.dtype, a(), b())); continue;
      case Opcode::Rem: give(b().bits > 0 ? Scalar{a().bits % b().bits} : apply(Function::Rem, in.dtype, a(), b())); continue;
      case Opcode::Min: give({std::min(a().bits, b().bits)}); continue;
      case Opcode::Max: give({std::max(a().bits, b().bits)}); continue;
      case Opcode::Less: give(truth(a().bits < b().bits)); continue;
      case Opcode::LessEqual: give(truth(a().bits <= b().bits)); continue;
      case Opcode::Equal: give(truth(a() == b())); continue;
      case Opcode::NotEqual: give(truth(a() != b())); continue;
      case Opcode::Move: give(a()); continue;
      case Opcode::Apply: give(apply(in.site->info->function, in.dtype, a(), b())); continue;
      case Opcode::Convert: give(convert(a(), in.dtype, in.site->result.dtype, in.site->conversion)); continue;
      case Opcode::Reinterpret: give(reinterpret(a(), in.dtype, in.site->result.dtype)); continue;
      case Opcode::Select: give(a().bits != 0 ? b() : c()); continue;
      case Opcode::Dim: give({core.views[in.a].shape[in.b]}); continue;
      case Opcode::Valid: give({core.views[in.a].valid[in.b]}); continue;
      case Opcode::Jump: next = in.target; continue;
      case Opcode::JumpUnless: next = a().bits != 0 ? next : in.target; continue;
      case Opcode::MoveView: move_view(in, core); continue;
      case Opcode::Release: core.owners[in.a].reset(); continue;
      case Opcode::MakeView: stop = make_view(in, core, host); break;
      case Opcode::Load: host.products.finish(); stop = load_element(in, core, host); break;
      case Opcode::Store: host.products.finish(); stop = store_element(in, core); break;
      case Opcode::Atomic: host.products.finish(); stop = update_element(in, core, host); break;
      case Opcode::Compute: stop = compute(in, core, host); break;
      case Opcode::Strips: host.products.finish(); next = run_in_strips(in.site->chain, core, host) ? in.target : next; continue;
      case Opcode::Remote: host.publish(); stop = run_remote(in, core, host); break;
      case Opcode::External: host.publish(); stop = run_external(in, core); break;
      case Opcode::Print: stop = report(in, core, host); break;
      case Opcode::Assert: stop = check_assertion(in, core, host); break;
      case Opcode::Observe: observe(in, core); continue;
      case Opcode::End: stop = core.pc == core.routine->end ? Stop::Finished : Stop::None; break;
      case Opcode::Order: return Stop::Scheduler;
      case Opcode::Task: stop = core.window != nullptr ? Stop::Scheduler : Stop::None; break;
        // clang-format on
      case Opcode::LoopStart:
        if (c().bits == 0) throw Fault("this loop's step is 0, so it would never end", "use a step of 1 or more");
        give(a());
        if (!in_range(a().bits, b().bits, c().bits)) next = in.target;
        continue;
      case Opcode::LoopNext: {
        int64_t index = 0;
        if (__builtin_add_overflow(scalars[in.result].bits, c().bits, &index) || !in_range(index, b().bits, c().bits))
          continue;
        give({index});
        next = in.target;
        stop = count_iteration(core, host);
        break;
      }
      case Opcode::Repeat:
        stop = watch_for_spin(core, host);
        next = in.target;
        break;
      case Opcode::SetFlag:
        core.flags.raise(in.site->settings[0], in.site->settings[1], checked_flag_id(a()));
        continue;
      case Opcode::WaitFlag:
        if (core.flags.lower(in.site->settings[0], in.site->settings[1], checked_flag_id(a()))) continue;
        return Stop::PipeFlag;
      case Opcode::SetCrossFlag:
      case Opcode::WaitCrossFlag:
        checked_flag_id(a());
        [[fallthrough]];
      case Opcode::Blocks:
      case Opcode::Cores:
      case Opcode::SyncAll:
        core.watch.progressed();
        return Stop::Scheduler;
    }
    if (stop != Stop::None) [[unlikely]]
      return stop;
  }
}

/// What came before a failure is done too, as it would have been in order.
Stop interpret_and_publish(Core& core, Host& host) {
  try {
    const Stop stop = interpret(core, host);
    host.publish();
    return stop;
  } catch (...) {
    host.publish();
    throw;
  }
}

/// The values on which scalar arithmetic failed. Other ops state theirs themselves.
std::string failed_operands(const Instruction& instruction, const Core& core) {
  if (instruction.site->info->kind != OpKind::Map || instruction.site->tile_op != nullptr) return "";
  std::string text;
  for (const Register& operand : instruction.site->operands) {
    text +=
        fmt::format("{}{}{}", text.empty() ? ", on " : " and ",
                    operand.name.empty() ? "" : fmt::format("`{}` = ", operand.name), core.scalars[operand.index].bits);
  }
  return text;
}

}  // namespace

Stop run_core(Core& core, Host& host) {
  const auto location = [&] { return core.code.instructions[core.pc].site->location; };
  try {
    return interpret_and_publish(core, host);
  } catch (const Fault& fault) {
    const std::string message = fault.what() + failed_operands(core.code.instructions[core.pc], core);
    throw Error({location(), message, fault.hint, {}, fault.defect});
  } catch (const std::bad_alloc&) {
    throw Error({location(), "this operation ran out of memory", "work in smaller pieces"});
  }
}

}  // namespace tilewright::vm
