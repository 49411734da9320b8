#include "bindings/bindings.h"

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param)
  using namespace tilewright::bindings;
  // Compiled kernels sit in module-level caches, which Python need not tear down.
  nb::set_leak_warnings(false);
  bind_diagnostics(module);
  auto kernel = bind_ir(module);
  bind_builder(module);
  bind_passes(kernel);
  bind_text(module, kernel);
  bind_emit(module, kernel);
  bind_ranks(module);
  bind_engine(module);
  bind_check(module);
  bind_profile(module);
  bind_debug(module);
  bind_native(module);
  bind_device_memory(module);
  bind_device_views(module);
}
