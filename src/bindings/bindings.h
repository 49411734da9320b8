#pragma once

#include <nanobind/nanobind.h>

#include <memory>
#include <string_view>

#include "ir/ir.h"

namespace tilewright {
class Executable;
struct RunOptions;
}  // namespace tilewright

namespace tilewright::bindings {

namespace nb = nanobind;

/// Python's `Kernel`. Every handle into a kernel shares its ownership.
struct KernelHandle {
  std::shared_ptr<Kernel> kernel;
};

struct ValueHandle {
  std::shared_ptr<Kernel> kernel;
  Value* value;
};

/// Throws `Error` if there is no such dtype.
DType parse_dtype(std::string_view name);
/// Bytes that are not UTF-8 become replacement characters.
nb::object text_of(const std::string& text);
/// None stands for an extent known only at run time.
nb::tuple shape_tuple(std::span<const int64_t> shape);

/// Takes the GIL and runs Python's signal handlers. Throws what they raise, such as KeyboardInterrupt.
void check_signals();

/// The `KernelError` that says the same.
nb::object kernel_error(const Diagnostic& diagnostic);

/// Runs a kernel on Python's arguments, without the GIL. It sets the `print` and `poll` of the options.
void launch(const Executable& executable, nb::handle arguments, RunOptions options, nb::handle print);

// Each adds one area to the module. A class comes before the areas that add methods to it.
void bind_diagnostics(nb::module_& module);
nb::class_<KernelHandle> bind_ir(nb::module_& module);
void bind_builder(nb::module_& module);
void bind_passes(nb::class_<KernelHandle>& kernel);
void bind_text(nb::module_& module, nb::class_<KernelHandle>& kernel);
void bind_emit(nb::module_& module, nb::class_<KernelHandle>& kernel);
void bind_ranks(nb::module_& module);
void bind_engine(nb::module_& module);
void bind_check(nb::module_& module);
void bind_profile(nb::module_& module);
void bind_debug(nb::module_& module);
void bind_native(nb::module_& module);
void bind_device_memory(nb::module_& module);
void bind_device_views(nb::module_& module);

}  // namespace tilewright::bindings
