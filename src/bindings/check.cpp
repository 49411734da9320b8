#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <memory>

#include "bindings/bindings.h"
#include "check/checker.h"
#include "check/shuffle.h"
#include "check/stage.h"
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
                 const nb::callable& report, const std::vector<size_t>& undefined, const std::vector<size_t>& scratch,
                 bool keeps_scratch, bool finds_nan) {
  check::Findings findings;
  const auto checker =
      check::make_checker(*self.stage, self.chip, {undefined, scratch, keeps_scratch, finds_nan}, findings);
  const auto report_all = [&] {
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
  const auto shuffler = check::make_shuffler(*self.stage, seed);
  launch(self.executable, arguments, {.poison = poison, .rank = rank, .observer = shuffler.get()}, print);
}

}  // namespace

void bind_check(nb::module_& module) {
  nb::class_<Observed>(module, "Observed")
      .def(nb::init<const KernelHandle&, const std::string&, std::string_view>(), "kernel"_a, "chip"_a, "isa"_a)
      .def("check", run_checked, "arguments"_a, "poison"_a, "print"_a, "rank"_a.none(), "report"_a, "undefined"_a,
           "scratch"_a, "keeps_scratch"_a, "finds_nan"_a)
      .def("shuffle", run_shuffled, "arguments"_a, "poison"_a, "print"_a, "rank"_a.none(), "seed"_a);
}

}  // namespace tilewright::bindings
