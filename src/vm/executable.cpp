#include "vm/executable.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "ranks/rank.h"
#include "vm/backup.h"
#include "vm/code_worker.h"
#include "vm/observation.h"

namespace tilewright {
namespace {

using namespace vm;

void check_array(const Code& code, const Parameter& parameter, const ArrayArgument& array) {
  const auto refuse = [&](const std::string& problem, const std::string& hint) {
    throw Error({code.location, fmt::format("{} of `{}` {}", parameter.where.name, code.name, problem), hint});
  };
  const Tile& tile = array.tile;
  const Type& type = parameter.type;
  if (tile.dtype != type.dtype) {
    refuse(fmt::format("must hold {}, got {}", name_of(type.dtype), name_of(tile.dtype)),
           "convert the argument before the call");
  }
  const auto admits = [](int64_t declared, int64_t actual) { return declared == kDynamic || declared == actual; };
  if (!std::ranges::equal(type.shape, shape_of(tile), admits)) {
    refuse(fmt::format("must have the shape {}, got {}", shape_text(type.shape), shape_text(shape_of(tile))),
           "pass a tensor of the declared shape");
  }
  if (parameter.written && array.read_only)
    refuse("is written by the kernel, but is read-only", "pass a writable copy");
  for (int axis = 0; axis < tile.rank; ++axis) {
    if (tile.shape[axis] <= 1) continue;
    if (tile.stride_elems[axis] < 0) refuse("has a negative stride", "pass a contiguous copy");
    if (tile.stride_elems[axis] == 0 && parameter.written && product(shape_of(tile)) != 0) {
      refuse("is written by the kernel, but is a broadcast whose elements share memory", "pass a contiguous tensor");
    }
  }
}

View borrow(const Tile& tile, Buffer& buffer) {
  View view{tile, &buffer};
  view.valid = view.shape;
  int64_t elements = 1;
  for (int axis = 0; axis < view.rank; ++axis) {
    if (view.shape[axis] <= 1) view.stride_elems[axis] = std::max<int64_t>(view.stride_elems[axis], 1);
    elements += (view.shape[axis] - 1) * view.stride_elems[axis];
  }
  buffer.begin = view.data;
  buffer.bytes = product(shape_of(view)) == 0 ? 0 : elements * bytes_of(view.dtype);
  return view;
}

/// Marks the arguments that neither the kernel nor another rank can write, even under another name.
void mark_constants(const Code& code, std::span<Buffer> buffers, const ranks::Rank* rank) {
  const auto range_of = [](const Buffer& buffer) {
    const auto begin = reinterpret_cast<uintptr_t>(buffer.begin);
    return ByteRange{begin, begin + static_cast<uintptr_t>(buffer.bytes)};
  };
  for (Buffer& buffer : buffers) buffer.is_constant = rank == nullptr || !rank->offset_of(buffer.begin, 1);
  for (size_t i = 0; i < buffers.size(); ++i) {
    if (!code.parameters[i].written) continue;
    for (Buffer& other : buffers) other.is_constant &= !range_of(other).overlaps(range_of(buffers[i]));
  }
}

void run_if_confirmed(const Code& code, RunOptions options, std::unique_ptr<vm::Core> core) {
  // A smaller launch is not worth waking a thread, and a larger one would take too long to back up.
  constexpr int64_t kLeastBytes = 64 << 10;
  constexpr int64_t kMostBytes = 16 << 20;
  std::vector<View> written;
  int64_t bytes = 0;
  for (const Parameter& each : code.parameters) {
    if (!each.written) continue;
    const View& view = written.emplace_back(core->views[each.where.index]);
    bytes += product(shape_of(view)) * bytes_of(view.dtype);
  }
  const std::function<bool()> confirm = std::exchange(options.confirm, nullptr);
  if (options.threads == 1 || bytes < kLeastBytes || bytes > kMostBytes) {
    if (confirm()) run_code(std::move(core), options);
    return;
  }
  const Backup backup(written);
  bool is_confirmed = false;
  options.confirm = [&] { return is_confirmed = confirm(); };
  try {
    run_code(std::move(core), options);
  } catch (...) {
    if (!is_confirmed) backup.restore();
    throw;
  }
  if (!is_confirmed) backup.restore();
}

void run_observed(const Code& code, RunOptions options, std::unique_ptr<vm::Core> core) {
  if (!code.observable) throw std::logic_error("an observer needs an observable executable");
  std::vector<const View*> parameters;
  parameters.reserve(code.parameters.size());
  for (const Parameter& each : code.parameters) {
    parameters.push_back(each.where.is_view ? &core->views[each.where.index] : nullptr);
  }
  Observation observation{*options.observer, code};
  core->observation = &observation;
  options.threads = 1;
  options.observer->launch(parameters);
  run_code(std::move(core), options);
  options.observer->complete();
}

}  // namespace

std::string_view chosen_isa(std::string_view isa) {
  const std::vector<std::string_view> supported = supported_isas();
  const auto found = isa.empty() ? supported.begin() : std::ranges::find(supported, isa);
  if (found != supported.end()) return *found;
  std::string hint = "choose one of:";
  for (const std::string_view name : supported) hint += fmt::format(" {}", name);
  throw Error({{}, fmt::format("this machine has no kernels for the instruction set `{}`", isa), hint});
}

Executable::Executable(const Kernel& kernel, std::string_view isa, bool observable, std::string_view chip)
    : code_(std::make_unique<Code>(compile(kernel, chosen_isa(isa), observable, chip))) {}

Executable::~Executable() = default;

const KernelInfo& Executable::info() const { return code_->info; }
size_t Executable::parameter_count() const { return code_->parameters.size(); }
const Type& Executable::parameter_type(size_t index) const { return code_->parameters[index].type; }

void Executable::run(std::span<const Argument> arguments, const RunOptions& options) const {
  const Code& code = *code_;
  if (arguments.size() != code.parameters.size()) {
    throw Error({code.location,
                 fmt::format("`{}` takes {} arguments, got {}", code.name, code.parameters.size(), arguments.size()),
                 "pass one for each parameter, in order"});
  }
  std::vector<Buffer> buffers(arguments.size());
  auto core = std::make_unique<vm::Core>(code);
  core->routine = &code.main;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Parameter& parameter = code.parameters[i];
    const auto* array = std::get_if<ArrayArgument>(&arguments[i]);
    if ((array != nullptr) != parameter.where.is_view) {
      throw Error({code.location,
                   fmt::format("argument {} of `{}` must be {}, got a {}", i + 1, code.name, to_string(parameter.type),
                               array != nullptr ? "tensor" : "number"),
                   "check the order of the arguments"});
    }
    if (array == nullptr) {
      core->scalars[parameter.where.index] = std::get<Scalar>(arguments[i]);
      continue;
    }
    check_array(code, parameter, *array);
    buffers[i].is_whole_storage = array->is_whole_storage;
    core->views[parameter.where.index] = borrow(array->tile, buffers[i]);
  }
  if (options.observer != nullptr) {
    run_observed(code, options, std::move(core));
    return;
  }
  if (!code.calls_out) mark_constants(code, buffers, options.rank);
  options.confirm ? run_if_confirmed(code, options, std::move(core)) : run_code(std::move(core), options);
}

}  // namespace tilewright
