#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <memory>

#include "bindings/bindings.h"
#include "check/checker.h"
#include "check/shuffle.h"
#include "check/stage.h"
#include "check/world.h"
#include "passes/rewrite.h"
#include "ranks/rank.h"
#include "vm/executable.h"

namespace tilewright::bindings {
namespace {

using namespace nb::literals;

std::unique_ptr<Kernel> prepared(const Kernel& kernel, const Chip& chip) {
  std::unique_ptr<Kernel> stage = clone_kernel(kernel);
  check::prepare_stage(*stage, chip);
  return stage;
}

/// A kernel at the stage that is checked and shuffled.
struct Observed {
  Observed(const KernelHandle& kernel, const std::string& chip_name, std::string_view isa)
      : chip(chip_named(chip_name, kernel.kernel->location)),
        stage(prepared(*kernel.kernel, chip)),
        executable(*stage, isa, true) {}

  const Chip& chip;
  std::unique_ptr<Kernel> stage;
  Executable executable;
};

void run_checked(const Observed& self, nb::handle arguments, bool poison, nb::handle print, ranks::Rank* rank,
                 check::World* world, const nb::callable& report, nb::handle contract, bool finds_nan) {
  const auto* dialect = std::ranges::find(check::kDialectNames, nb::cast<std::string>(contract.attr("dialect")));
  check::CheckOptions options{.dialect = static_cast<check::Dialect>(dialect - check::kDialectNames.begin()),
                              .undefined = nb::cast<std::vector<size_t>>(contract.attr("undefined")),
                              .scratch = nb::cast<std::vector<size_t>>(contract.attr("scratch")),
                              .keeps_scratch = nb::cast<bool>(contract.attr("keeps_scratch")),
                              .guards_scalar_loads = nb::cast<bool>(contract.attr("guards_scalar_loads")),
                              .finds_nan = finds_nan,
                              .rank = rank,
                              .world = world};
  if (self.stage->location.file.ends_with(".pto")) options.dialect = check::Dialect::Pto;
  check::Findings findings;
  const auto checker = check::make_checker(*self.stage, self.chip, std::move(options), findings);
  const auto report_all = [&] {
    checker->conclude();
    for (const check::Finding& finding : findings.take()) {
      report(name_of(finding.severity), kernel_error(finding.diagnostic));
    }
  };
  try {
    launch(self.executable, arguments, {.poison = poison, .rank = rank, .observer = checker.get()}, print);
  } catch (const Error& error) {
    checker->fail(error.diagnostic);
    report_all();
    throw;
  }
  report_all();
}

void run_shuffled(const Observed& self, nb::handle arguments, bool poison, nb::handle print, ranks::Rank* rank,
                  uint64_t seed) {
  const auto shuffler = check::make_shuffler(*self.stage, seed, rank != nullptr ? rank->index() : 0);
  launch(self.executable, arguments, {.poison = poison, .rank = rank, .observer = shuffler.get()}, print);
}

}  // namespace

void bind_check(nb::module_& module) {
  nb::class_<Chip>(module, "Chip")
      .def("__init__", [](Chip* self, std::string_view name) { new (self) Chip(chip_named(name, {})); })
      .def_ro("name", &Chip::name)
      .def("capacity_bytes",
           [](const Chip& self, std::string_view space) { return self.capacity_of(space_named(space).value()); })
      .def("casts", [](const Chip& self, std::string_view source, std::string_view target) {
        return self.casts(dtype_named(source).value(), dtype_named(target).value());
      });
  nb::class_<check::World>(module, "CheckedWorld").def(nb::init<const ranks::Rank&>(), "rank"_a);
  nb::class_<Observed>(module, "Observed")
      .def(nb::init<const KernelHandle&, const std::string&, std::string_view>(), "kernel"_a, "chip"_a, "isa"_a)
      .def("check", run_checked, "arguments"_a, "poison"_a, "print"_a, "rank"_a.none(), "world"_a.none(), "report"_a,
           "contract"_a, "finds_nan"_a)
      .def("shuffle", run_shuffled, "arguments"_a, "poison"_a, "print"_a, "rank"_a.none(), "seed"_a);
}

}  // namespace tilewright::bindings
