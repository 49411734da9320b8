#include "vm/observation.h"

namespace tilewright::vm {
namespace {

bool is_outermost_task(const Op& op) {
  if (op.kind() != OpKind::Task) return false;
  for (const Op* outer = op.parent->parent; outer != nullptr; outer = outer->parent->parent) {
    if (outer->kind() == OpKind::Task) return false;
  }
  return true;
}

void introduce(const Op& fork, Frame& frame) {
  Identity& identity = frame.identity;
  identity.parent = std::exchange(identity.serial, ++frame.observation->cores);
  const std::vector<uint32_t>& argument = frame.routine->argument;
  if (fork.kind() == OpKind::Blocks) {
    identity.block = frame.scalars[argument[0]].bits;
  } else {
    identity.kind = argument.empty() ? tilewright::Core::Cube : tilewright::Core::Vector;
    identity.lane = argument.empty() ? 0 : static_cast<int>(frame.scalars[argument[0]].bits);
  }
  // An observer may still hold the memory of the core that last had this frame.
  for (BufferRef& arena : frame.arenas) {
    if (arena.get() != nullptr && arena.get()->owners > 1) arena.reset();
  }
}

}  // namespace

Scalar Step::scalar(const Value* value) const {
  return value->constant ? *value->constant : frame.scalars[code.registers[value->id]];
}

const View& Step::view(const Value* value) const { return frame.views[code.registers[value->id]]; }

bool is_announced(const Op& op) {
  if (op.kind() == OpKind::For) return op.choice<LoopKind>("kind") == LoopKind::Parallel;
  if (op.kind() == OpKind::Submission || op.kind() == OpKind::Untrack) return true;
  return op.info->has(kSynchronises) || op.info->has(kForks) || is_outermost_task(op);
}

Step step_of(const Frame& frame) {
  const Code& code = frame.observation->code;
  const Site& site = *code.instructions[frame.pc].site;
  return {frame.identity, *site.op, site.index, site.pipe, code, frame};
}

void observe(const Instruction& instruction, Frame& frame) {
  if (frame.observation == nullptr) return;
  Observer& observer = frame.observation->observer;
  const Step step = step_of(frame);
  const bool is_task = step.op.kind() == OpKind::Task;
  switch (static_cast<Moment>(instruction.b)) {
    case Moment::Start:
      introduce(step.op, frame);
      observer.start(step);
      break;
    case Moment::Finish:
      observer.finish(step);
      break;
    case Moment::Enter:
      if (is_task) frame.identity.task = ++frame.observation->tasks;
      if (step.op.kind() == OpKind::Submission) {
        frame.scalars[step.code.registers[step.op.result->id]] = {++frame.observation->submissions};
      }
      observer.enter(step);
      break;
    case Moment::Leave:
      observer.leave(step);
      if (is_task) frame.identity.task = 0;
      break;
    case Moment::Iterate:
      observer.iterate(step);
      break;
  }
}

}  // namespace tilewright::vm
