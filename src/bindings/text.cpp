#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include "bindings/bindings.h"
#include "ir/parser.h"
#include "ir/printer.h"
#include "ir/verifier.h"

namespace tilewright::bindings {

void bind_text(nb::module_& module, nb::class_<KernelHandle>& kernel) {
  using namespace nb::literals;
  kernel.def("__str__", [](const KernelHandle& self) { return print_kernel(*self.kernel); });
  kernel.def(
      "text", [](const KernelHandle& self, bool locations) { return print_kernel(*self.kernel, locations); },
      "locations"_a = false);
  kernel.def("verify", [](const KernelHandle& self) { verify(*self.kernel); });
  module.def(
      "parse_kernel",
      [](std::string_view text, std::string_view file) { return KernelHandle{parse_kernel(text, file)}; }, "text"_a,
      "file"_a);
}

}  // namespace tilewright::bindings
