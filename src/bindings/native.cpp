#include <nanobind/ndarray.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <array>

#include "bindings/bindings.h"
#include "bindings/progress.h"
#include "bindings/tracing.h"
#include "check/world.h"
#include "native/execution.h"
#include "native/global_memory.h"
#include "native/standalone.h"
#include "ranks/rank.h"
#include "vm/external.h"

namespace tilewright::bindings {
namespace {

using namespace nb::literals;

/// Python's `NativeLaunch`. A graph may keep it, and run it again.
struct NativeLaunch {
  std::shared_ptr<const native::Launch> launch;
};

/// Does `work` with Python's settings, and without the GIL.
template <typename Work>
auto with_settings(nb::handle given, nb::handle print, ranks::Rank* rank, const Work& work) {
  ProgressDisplay display;
  native::Settings settings{
      {.threads = nb::cast<int>(given.attr("threads")), .poison = nb::cast<bool>(given.attr("poison")), .rank = rank},
      nb::cast<std::string>(given.attr("isa")),
      nb::cast<std::string>(given.attr("chip"))};
  settings.print = [print](std::string_view text) {
    const nb::gil_scoped_acquire gil;
    print(text_of(std::string(text)));
  };
  settings.poll = [&display](const Progress& progress) { display.poll(progress); };
  const nb::gil_scoped_release released;
  return work(settings);
}

void check_native(const NativeLaunch& self, nb::handle given, nb::handle print, ranks::Rank* rank, check::World* world,
                  const nb::callable& report) {
  check::Findings findings;
  const bool finds_nan = nb::cast<bool>(given.attr("nan"));
  const auto report_all = [&] {
    for (const check::Finding& finding : findings.take())
      report(name_of(finding.severity), kernel_error(finding.diagnostic));
  };
  try {
    with_settings(given, print, rank,
                  [&](const native::Settings& settings) { self.launch->check(settings, finds_nan, world, findings); });
  } catch (const Error&) {
    report_all();
    throw;
  }
  report_all();
}

/// Runs the kernel on other `arguments`, which point to the trace's own copies of global memory.
void trace_native(const NativeLaunch& self, nb::handle given, nb::handle print, TraceHandle& handle,
                  const nb::bytes& arguments) {
  const native::Launch launch(self.launch->kernel, self.launch->blocks,
                              {static_cast<const std::byte*>(arguments.data()), arguments.size()}, {});
  const auto for_each_range = [&](void (*act)(vm::ByteRange)) {
    for (const debug::Placement& each : handle.placements) {
      act(native::range_of(each.begin, static_cast<size_t>(handle.trace.memories[each.memory].bytes)));
    }
  };
  for_each_range(native::register_memory);
  try {
    with_settings(given, print, nullptr, [&](const native::Settings& settings) {
      native::Execution execution(launch, settings);
      execution.run(
          debug::make_recorder(handle.trace, nullptr, handle.placements, execution.isa, settings.poison).get());
    });
  } catch (...) {
    for_each_range(native::unregister_memory);
    throw;
  }
  for_each_range(native::unregister_memory);
}

// No exception can cross the foreign call that led here, so the thread gets it once it runs Python again.
int launch_in_python(std::shared_ptr<const native::Launch> launch) {
  if (!nb::is_alive()) return native::launch_standalone(std::move(launch));
  const nb::gil_scoped_acquire gil;
  nb::object failure;
  try {
    failure = nb::module_::import_("tilewright._native").attr("launch")(NativeLaunch{std::move(launch)});
  } catch (const nb::python_error& error) {
    failure = nb::borrow(error.type());
  }
  if (failure.is_none()) return 0;
  PyThreadState_SetAsyncExc(PyThread_get_thread_ident(), failure.ptr());
  return 1;
}

NativeLaunch orchestrate(std::string name, std::string architecture, uintptr_t entry, const nb::dict& kernels,
                         bool frees_by_scope, const nb::bytes& call) {
  const auto function_at = [](uintptr_t address) {
    return reinterpret_cast<void (*)(const void*)>(native::pointer_to(address));
  };
  native::Orchestration orchestration{std::move(name), std::move(architecture), function_at(entry), {}, frees_by_scope};
  for (const auto [id, kernel] : kernels) {
    const bool is_ascend_c = nb::cast<bool>(kernel.attr("is_ascend_c"));
    orchestration.kernels[nb::cast<int32_t>(id)] = {
        nb::cast<std::string>(kernel.attr("name")), function_at(nb::cast<uintptr_t>(kernel.attr("entry"))),
        nb::cast<bool>(kernel.attr("is_cube")) ? Core::Cube : Core::Vector, is_ascend_c ? TW_ASCEND_C : TW_PTO_ISA,
        is_ascend_c ? uint32_t{TW_SKIPS_FOREIGN} : 0};
  }
  return {std::make_shared<native::Launch>(std::make_shared<native::Orchestration>(std::move(orchestration)),
                                           std::span(static_cast<const std::byte*>(call.data()), call.size()))};
}

void call_external_in_python(const vm::ExternalCall& call) {
  const nb::gil_scoped_acquire gil;
  const auto listed = [](auto numbers) { return std::vector(numbers.begin(), numbers.end()); };
  nb::list views;
  for (const vm::View& view : call.tensors) {
    views.append(nb::make_tuple(reinterpret_cast<uintptr_t>(view.data), name_of(view.dtype), listed(vm::valid_of(view)),
                                listed(std::span(view.stride_elems).first(view.rank))));
  }
  nb::module_::import_("tilewright._simpler.external")
      .attr("call")(call.kernel, call.blocks, views, listed(call.scalars));
}

}  // namespace

void bind_native(nb::module_& module) {
  nb::class_<NativeLaunch>(module, "NativeLaunch")
      .def_static("orchestrate", orchestrate, "name"_a, "architecture"_a, "entry"_a, "kernels"_a, "frees_by_scope"_a,
                  "call"_a)
      .def_prop_ro("name", [](const NativeLaunch& self) { return text_of(self.launch->kernel.name); })
      .def_prop_ro("blocks",
                   [](const NativeLaunch& self) { return self.launch->orchestration ? 0 : self.launch->blocks; })
      .def_prop_ro("location", [](const NativeLaunch& self) { return self.launch->location(); })
      .def("chip",
           [](const NativeLaunch& self, std::string_view preferred) {
             return native::chip_for(self.launch->kernel.chip, preferred).name;
           })
      .def(
          "run",
          [](const NativeLaunch& self, nb::handle given, nb::handle print, ranks::Rank* rank) {
            with_settings(given, print, rank, [&](const native::Settings& settings) { self.launch->run(settings); });
          },
          "settings"_a, "print"_a, "rank"_a.none())
      .def_prop_ro("arguments",
                   [](const NativeLaunch& self) {
                     return nb::bytes(self.launch->arguments().data(), self.launch->arguments().size());
                   })
      .def("trace", trace_native, "settings"_a, "print"_a, "trace"_a, "arguments"_a)
      .def("check", check_native, "settings"_a, "print"_a, "rank"_a.none(), "world"_a.none(), "report"_a)
      .def(
          "shuffle",
          [](const NativeLaunch& self, nb::handle given, nb::handle print, ranks::Rank* rank, uint64_t seed) {
            with_settings(given, print, rank,
                          [&](const native::Settings& settings) { self.launch->shuffle(settings, seed); });
          },
          "settings"_a, "print"_a, "rank"_a.none(), "seed"_a)
      .def(
          "record",
          [](const NativeLaunch& self, nb::handle given, nb::handle print, ranks::Rank* rank, bool undoes) {
            return with_settings(given, print, rank, [&](const native::Settings& settings) {
              return self.launch->record(settings, undoes);
            });
          },
          "settings"_a, "print"_a, "rank"_a.none(), "undoes"_a);
  module.def("allocation_at", [](uintptr_t address) {
    const std::optional<vm::ByteRange> range = native::registered_near(address);
    return range && native::holds(*range, address) ? nb::cast(std::pair(range->begin, range->end)) : nb::none();
  });
  module.def("digest_of", native::digest_of, "recording"_a);
  module.def(
      "register_memory", [](uintptr_t begin, size_t bytes) { native::register_memory({begin, begin + bytes}); },
      "begin"_a, "bytes"_a);
  module.def(
      "unregister_memory", [](uintptr_t begin, size_t bytes) { native::unregister_memory({begin, begin + bytes}); },
      "begin"_a, "bytes"_a);
  vm::call_external = call_external_in_python;
  native::launcher = launch_in_python;
}

}  // namespace tilewright::bindings
