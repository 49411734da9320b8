#pragma once

#include <cstdint>
#include <cstring>
#include <random>
#include <vector>

#include "ir/fixtures.h"
#include "ir/verifier.h"
#include "vm/executable.h"

namespace tilewright {

/// What a launch leaves in each array, or the line at which it failed.
struct Outcome {
  std::vector<std::vector<std::byte>> arrays;
  Diagnostic error;
};

/// Runs a kernel whose arrays have constant shapes. They hold seeded whole numbers from 0 to 7, whose sums are exact,
/// and each scalar parameter is `scalar`.
inline Outcome run_on_samples(const Kernel& kernel, int64_t scalar = 0) {
  verify(kernel);
  Outcome outcome;
  outcome.arrays.reserve(kernel.body.arguments.size());
  std::vector<Argument> arguments;
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  for (const Value* parameter : kernel.body.arguments) {
    const Type& type = parameter->type;
    if (type.is_scalar()) {
      arguments.emplace_back(Scalar{scalar});
      continue;
    }
    auto& bytes = outcome.arrays.emplace_back(type.elements() * bytes_of(type.dtype));
    for (size_t at = 0; at < bytes.size(); at += bytes_of(type.dtype)) {
      store_scalar(&bytes[at], type.dtype, convert({static_cast<int64_t>(random() % 8)}, DType::I64, type.dtype));
    }
    Tile tile{.data = bytes.data(), .dtype = type.dtype, .rank = type.rank()};
    int64_t stride = 1;
    for (int axis = type.rank() - 1; axis >= 0; stride *= type.shape[axis--]) {
      tile.shape[axis] = type.shape[axis];
      tile.stride_elems[axis] = stride;
    }
    arguments.emplace_back(ArrayArgument{tile});
  }
  outcome.error = error_from([&] { Executable(kernel).run(arguments, {.poison = true}); });
  return outcome;
}

}  // namespace tilewright
