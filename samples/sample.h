#pragma once

#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "tilewright/builder.h"

namespace tw = tilewright::api;

using Words = std::vector<std::string>;

struct UsageError : std::invalid_argument {
  using invalid_argument::invalid_argument;
};

/// Gives the exit status: 0 if `sample` finds its result right, 2 for a wrong call, and else 1.
int run_sample(int argc, char** argv, std::string_view usage, const std::function<bool(const Words&)>& sample);

int64_t parse_number(std::string_view word, int64_t least = 1);

/// Runs a kernel under the checker, and then at full speed. Throws if it would break on the chip.
void check_and_run(const tw::Kernel& kernel, const std::vector<tw::Argument>& arguments);

constexpr int64_t ceil_div(int64_t x, int64_t y) { return (x + y - 1) / y; }
