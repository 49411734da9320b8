#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "bindings/bindings.h"
#include "check/observed.h"
#include "check/reach.h"
#include "check/room.h"
#include "check/shuffle.h"
#include "check/unwritten.h"
#include "check/world.h"
#include "isa/conversions.h"
#include "ranks/rank.h"

namespace tilewright::bindings {
namespace {

using namespace nb::literals;
using check::Observed;

check::CheckOptions options_from(nb::handle contract, check::Reach& reach, const nb::list& unwritten) {
  const auto* dialect = std::ranges::find(check::kDialectNames, nb::cast<std::string>(contract.attr("dialect")));
  check::CheckOptions options{.dialect = static_cast<check::Dialect>(dialect - check::kDialectNames.begin()),
                              .undefined = nb::cast<std::vector<size_t>>(contract.attr("undefined")),
                              .scratch = nb::cast<std::vector<size_t>>(contract.attr("scratch")),
                              .reach = &reach};
  for (const nb::handle each : unwritten) {
    options.unwritten.push_back(each.is_none() ? nullptr : nb::cast<check::Unwritten*>(each));
  }
  return options;
}

bool is_clean(const Observed& self, nb::handle arguments, nb::handle contract, check::Reach& reach,
              const nb::list& unwritten) {
  return self.is_clean(options_from(contract, reach, unwritten), [&](vm::Observer& checker) {
    launch(self.executable, arguments, {.poison = false, .observer = &checker}, nb::none());
  });
}

void run_checked(const Observed& self, nb::handle arguments, bool poison, nb::handle print, ranks::Rank* rank,
                 check::World* world, const nb::callable& report, nb::handle contract, bool finds_nan,
                 check::Reach& reach, const nb::list& unwritten, bool has_values) {
  check::CheckOptions options = options_from(contract, reach, unwritten);
  options.finds_nan = finds_nan;
  options.rank = rank;
  options.world = world;
  if (!has_values) options.needed = &self.needed.by_site;
  check::Findings findings;
  const auto report_all = [&] {
    for (const check::Finding& finding : findings.take()) {
      report(name_of(finding.severity), kernel_error(finding.diagnostic));
    }
  };
  try {
    self.judge(std::move(options), findings, [&](vm::Observer& checker) {
      launch(self.executable, arguments, {.poison = poison, .rank = rank, .observer = &checker}, print);
    });
  } catch (const Error&) {
    report_all();
    throw;
  }
  report_all();
}

void run_shuffled(const Observed& self, nb::handle arguments, bool poison, nb::handle print, ranks::Rank* rank,
                  uint64_t seed) {
  const auto shuffler = check::make_shuffler(self.executable.info(), seed, rank != nullptr ? rank->index() : 0);
  launch(self.executable, arguments, {.poison = poison, .rank = rank, .observer = shuffler.get()}, print);
}

nb::object file_named(std::string_view file) { return nb::cast(Location{file}).attr("file"); }

nb::list lines_of(const std::set<check::Reach::Line>& lines) {
  nb::list result;
  for (const auto& [file, line] : lines) result.append(nb::make_tuple(file_named(file), line));
  return result;
}

nb::list rings_of(const check::Reach& reach) {
  nb::list result;
  for (const auto& [location, name, slots, laps] : reach.rings) {
    result.append(nb::make_tuple(file_named(location.file), location.line, text_of(name), slots, laps));
  }
  return result;
}

using Matrix = std::pair<std::string_view, std::vector<int64_t>>;

/// Gives the kind, message and hint of the first rule that a call breaks.
std::optional<std::tuple<std::string_view, std::string, std::string>> judge_call(
    const isa::Toolchain& toolchain, const Chip& chip, std::string_view name, const std::vector<Matrix>& tiles,
    std::vector<double> numbers, const std::optional<Matrix>& scratch) {
  const auto matrix = [](const Matrix& given) {
    return isa::matrix_of(dtype_named(given.first).value(), given.second);
  };
  isa::Call call{chip, {}, std::move(numbers)};
  std::ranges::transform(tiles, std::back_inserter(call.tiles), matrix);
  if (scratch) call.scratch = matrix(*scratch);
  const isa::Routine* routine = toolchain.routine(name);
  const isa::Verdict verdict = routine != nullptr ? isa::judge(*routine, call) : std::nullopt;
  if (!verdict) return std::nullopt;
  return std::tuple(name_of(verdict->defect), verdict->message, verdict->hint);
}

void bind_toolchain(nb::module_& module) {
  using isa::Toolchain;
  nb::class_<Toolchain>(module, "Toolchain")
      .def(
          "__init__", [](Toolchain* self, std::string_view name) { new (self) Toolchain(isa::toolchain_named(name)); },
          "name"_a = "")
      .def_rw("orders_vector_work", &Toolchain::orders_vector_work)
      .def_rw("orders_scalar_work", &Toolchain::orders_scalar_work)
      .def_rw("plans_memory", &Toolchain::plans_memory)
      .def("judge", judge_call, "chip"_a, "name"_a, "tiles"_a, "numbers"_a, "scratch"_a.none())
      // Lowering drops the author's flushes, along with the other annotations.
      .def("after_lowering", [](Toolchain self) {
        self.leaves_cache_to_author = false;
        return self;
      });
  module.def(
      "live_tile_overflows",
      [](const KernelHandle& lowered, std::string_view chip) {
        check::Findings findings;
        check::judge_live_tiles(*lowered.kernel, chip_named(chip, lowered.kernel->location), findings);
        nb::list errors;
        for (const check::Finding& finding : findings.take()) errors.append(kernel_error(finding.diagnostic));
        return errors;
      },
      "lowered"_a, "chip"_a);
}

}  // namespace

void bind_check(nb::module_& module) {
  nb::class_<Chip>(module, "Chip")
      .def("__init__", [](Chip* self, std::string_view name) { new (self) Chip(chip_named(name, {})); })
      .def_ro("name", &Chip::name)
      .def("capacity_bytes",
           [](const Chip& self, std::string_view space) { return self.capacity_of(space_named(space).value()); })
      .def("casts", [](const Chip& self, std::string_view source, std::string_view target) {
        return isa::converts(self, dtype_named(source).value(), dtype_named(target).value());
      });
  bind_toolchain(module);
  nb::class_<check::World>(module, "CheckedWorld").def(nb::init<const ranks::Rank&>(), "rank"_a);
  nb::class_<check::Unwritten>(module, "Unwritten").def(nb::init<>());
  nb::class_<check::Reach>(module, "Reach")
      .def(nb::init<>())
      .def_prop_ro("ran", [](const check::Reach& self) { return lines_of(self.ran); })
      .def_prop_ro("missed", [](const check::Reach& self) { return lines_of(self.missed); })
      .def_prop_ro("rings", rings_of)
      .def_ro("steps", &check::Reach::steps)
      .def_ro("depth", &check::Reach::depth)
      .def_ro("is_complete", &check::Reach::is_complete);
  nb::class_<Observed>(module, "Observed")
      .def(
          "__init__",
          [](Observed* self, const KernelHandle& handle, std::string_view chip, std::string_view isa,
             const isa::Toolchain& toolchain) {
            new (self) Observed(*handle.kernel, chip_named(chip, handle.kernel->location), isa, toolchain);
          },
          "kernel"_a, "chip"_a, "isa"_a, "toolchain"_a)
      .def("check", run_checked, "arguments"_a, "poison"_a, "print"_a, "rank"_a.none(), "world"_a.none(), "report"_a,
           "contract"_a, "finds_nan"_a, "reach"_a, "unwritten"_a, "has_values"_a)
      .def_prop_ro("is_steered_by_values", [](const Observed& self) { return self.needed.reads_arguments; })
      .def_ro("can_defer_values", &Observed::can_defer_values)
      .def("is_clean", is_clean, "arguments"_a, "contract"_a, "reach"_a, "unwritten"_a)
      .def("shuffle", run_shuffled, "arguments"_a, "poison"_a, "print"_a, "rank"_a.none(), "seed"_a);
}

}  // namespace tilewright::bindings
