#include "bindings/bindings.h"
#include "passes/optimize.h"

namespace tilewright::bindings {

void bind_passes(nb::class_<KernelHandle>& kernel) {
  kernel.def("optimize", [](const KernelHandle& self) { optimize(*self.kernel); });
}

}  // namespace tilewright::bindings
