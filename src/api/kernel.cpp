#include "tilewright/kernel.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <thread>

#include "api/state.h"
#include "check/checker.h"
#include "check/stage.h"
#include "ir/parser.h"
#include "ir/plain_text.h"
#include "ir/printer.h"
#include "passes/optimize.h"
#include "passes/rewrite.h"

namespace tilewright::api {
namespace {

std::unique_ptr<tilewright::Kernel> optimized(const tilewright::Kernel& kernel) {
  auto copy = clone_kernel(kernel);
  optimize(*copy);
  return copy;
}

std::string read_text(const std::string& path) {
  std::error_code failure;
  const uintmax_t bytes = std::filesystem::file_size(path, failure);
  // One byte past the limit is enough for the reader to refuse it.
  std::string text(failure ? 0 : std::min<uintmax_t>(bytes, kMaxTextBytes + 1), '\0');
  if (!failure && !std::ifstream(path, std::ios::binary).read(text.data(), std::ssize(text))) {
    failure.assign(errno, std::generic_category());
  }
  if (failure) throw Error({{}, concat("cannot read ", path, ": ", failure.message()), "name a .tw or .pto file"});
  return text;
}

Tile tile_of(const Tensor& tensor) {
  Tile tile{static_cast<std::byte*>(tensor.data()), dtype_at(tensor.dtype()), static_cast<int>(tensor.shape().size())};
  int64_t stride = 1;
  for (int axis = tile.rank - 1; axis >= 0; --axis) {
    tile.shape[axis] = tensor.shape()[axis];
    tile.stride_elems[axis] = stride;
    stride = tensor.elements() == 0 ? 1 : stride * tile.shape[axis];
  }
  return tile;
}

std::vector<tilewright::Argument> arguments_for(const Executable& executable, const std::vector<Argument>& given) {
  std::vector<tilewright::Argument> arguments;
  for (const Argument& each : given) {
    const size_t index = arguments.size();
    // The engine refuses a wrong count.
    const DType dtype = index < executable.parameter_count() ? executable.parameter_type(index).dtype : DType::F64;
    if (const auto* tensor = std::get_if<Tensor>(&each)) {
      arguments.emplace_back(ArrayArgument{tile_of(*tensor)});
    } else if (const auto* integer = std::get_if<int64_t>(&each)) {
      arguments.emplace_back(convert({*integer}, DType::I64, dtype));
    } else if (is_integer(dtype)) {
      throw Error(
          {{}, concat("argument ", index + 1, " must be ", name_of(dtype), ", got a float"), "pass an integer"});
    } else {
      arguments.emplace_back(convert(Scalar::from_real(std::get<double>(each)), DType::F64, dtype));
    }
  }
  return arguments;
}

}  // namespace

Kernel::State::State(std::unique_ptr<tilewright::Kernel> kernel)
    : authored(std::move(kernel)), quick(*optimized(*authored)) {}

Kernel Kernel::load(const std::string& path) {
  return Kernel(std::make_shared<State>(parse_kernel(read_text(path), path)));
}

void Kernel::run(const std::vector<Argument>& arguments, int threads) const {
  const int cpus = std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
  state_->quick.run(arguments_for(state_->quick, arguments), {.threads = threads > 0 ? threads : cpus});
}

std::vector<Finding> Kernel::check(const std::vector<Argument>& arguments, std::string_view chip_name) const {
  const Chip& chip = chip_named(chip_name, state_->authored->location);
  const auto stage = clone_kernel(*state_->authored);
  check::prepare_stage(*stage, chip);
  const Executable observable(*stage, {}, true);
  check::Findings findings;
  const auto checker = check::make_checker(*stage, chip, {}, findings);
  try {
    observable.run(arguments_for(observable, arguments), {.observer = checker.get()});
  } catch (const Error& error) {
    if (error.diagnostic.defect == Defect::None) throw;
    checker->fail(error.diagnostic);
  }
  std::vector<Finding> found;
  for (const auto& [severity, diagnostic] : findings.take()) {
    const std::string kind(name_of(diagnostic.defect));
    found.push_back({kind, std::string(name_of(severity)), std::string(diagnostic.location.file),
                     diagnostic.location.line, diagnostic.message,
                     plain_text(diagnostic, concat(name_of(severity), '[', kind, ']'))});
  }
  return found;
}

std::string Kernel::text() const { return print_kernel(*state_->authored, true); }

}  // namespace tilewright::api
