#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings/bindings.h"
#include "ir/printer.h"
#include "passes/common/rewrite.h"
#include "passes/cores/assign_cores.h"
#include "passes/cores/insert_sync.h"
#include "passes/lower/lower.h"
#include "passes/run/optimize.h"
#include "passes/select/select_instructions.h"

namespace tilewright::bindings {

void bind_passes(nb::class_<KernelHandle>& kernel) {
  using namespace nb::literals;
  kernel.def(
      "assign_cores",
      [](const KernelHandle& self, const std::string& chip, bool split, bool synchronise, bool reuse_memory, bool halve,
         bool one_lane, const std::vector<size_t>& workspaces, std::optional<bool> order_pipes) {
        const Sync asked = order_pipes == true ? Sync::Requested : Sync::Explicit;
        return assign_cores(*self.kernel, {chip, split, synchronise, reuse_memory, halve, one_lane, workspaces,
                                           order_pipes ? asked : Sync::Implied});
      },
      nb::kw_only(), "chip"_a = CoreOptions().chip, "split"_a = false, "synchronise"_a = false,
      "reuse_memory"_a = false, "halve"_a = false, "one_lane"_a = false, "workspaces"_a = nb::tuple(),
      "order_pipes"_a = nb::none());
  kernel.def("clone", [](const KernelHandle& self) { return KernelHandle{clone_kernel(*self.kernel)}; });
  kernel.def(
      "lower",
      [](const KernelHandle& self, const std::string& chip, const std::optional<nb::callable>& dump) {
        LowerOptions options;
        if (dump) {
          options.after_pass = [&](std::string_view pass, const Kernel& stage) {
            (*dump)(std::string(pass), print_kernel(stage));
          };
        }
        lower(*self.kernel, chip_named(chip, self.kernel->location), options);
      },
      "chip"_a, "dump"_a = nb::none());
  kernel.def(
      "add_compilers_sync",
      [](const KernelHandle& self, const std::string& chip, const isa::Toolchain& toolchain) {
        add_compilers_sync(*self.kernel, chip_named(chip, self.kernel->location), toolchain);
      },
      "chip"_a, "toolchain"_a);
  kernel.def(
      "slow_work",
      [](const KernelHandle& self, bool only_lacks) {
        nb::list notes;
        for (const Note& note : slow_work(*self.kernel, only_lacks))
          notes.append(nb::make_tuple(note.location, note.message));
        return notes;
      },
      "only_lacks"_a = false);
  kernel.def(
      "optimize", [](const KernelHandle& self, bool are_apart) { optimize(*self.kernel, are_apart); },
      "arguments_are_apart"_a = false);
}

}  // namespace tilewright::bindings
