#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "analysis/aliasing.h"
#include "bindings/bindings.h"
#include "bindings/literal.h"
#include "bindings/progress.h"
#include "ranks/rank.h"
#include "tile/tile_op.h"
#include "vm/executable.h"
#include "vm/format.h"
#include "vm/poison.h"
#include "vm/view.h"

namespace tilewright::bindings {
namespace {

using namespace nb::literals;

// DLPack's numbers. The simulated npu labels host memory as an extension device.
constexpr int kCpuDevice = 1;
constexpr int kExtensionDevice = 12;
enum DLPackCode : uint8_t {
  kInt = 0,
  kUInt = 1,
  kFloat = 2,
  kBfloat = 4,
  kBool = 6,
  kE4M3 = 10,
  kE5M2 = 12,
  kE8M0 = 14
};

struct Array {
  nb::ndarray<nb::ro> owner;
  ArrayArgument argument;
};

DType dtype_from(const nb::dlpack::dtype& given) {
  // In the order of `DType`.
  constexpr std::array kCodes = {kBool, kInt,   kInt,    kInt,   kInt,   kUInt, kUInt, kUInt,
                                 kUInt, kFloat, kBfloat, kFloat, kFloat, kE4M3, kE5M2, kE8M0};
  for (size_t i = 0; i < kCodes.size(); ++i) {
    if (kCodes[i] == given.code && kDTypes[i].bytes * 8 == given.bits && given.lanes == 1) return static_cast<DType>(i);
  }
  throw nb::type_error("its dtype is not supported");
}

Array borrow(nb::handle source, std::optional<std::string_view> relabel) {
  Array array;
  nb::ndarray<> writable;
  array.argument.read_only = !nb::try_cast(source, writable, false);
  if (!array.argument.read_only) {
    array.owner = nb::ndarray<nb::ro>(writable);
  } else if (!nb::try_cast(source, array.owner, false)) {
    throw nb::type_error("its dtype or layout is not supported");
  }
  const auto& given = array.owner;
  if (given.device_type() != kCpuDevice && given.device_type() != kExtensionDevice) {
    throw nb::type_error("it is not in host memory");
  }
  if (given.ndim() > kMaxRank) throw nb::value_error(fmt::format("it has more than {} axes", kMaxRank).c_str());
  Tile& tile = array.argument.tile;
  tile.data = static_cast<std::byte*>(const_cast<void*>(given.data()));
  tile.dtype = relabel ? parse_dtype(*relabel) : dtype_from(given.dtype());
  if (bytes_of(tile.dtype) * 8 != given.dtype().bits) throw nb::type_error("its elements have another size");
  if (tile.data == nullptr && given.size() != 0) throw nb::value_error("it has no storage");
  // With no axes it counts as one element, since a view has at least one.
  tile.rank = std::max<int>(1, static_cast<int>(given.ndim()));
  tile.shape.fill(1);
  tile.stride_elems.fill(1);
  tile.valid.fill(0);
  std::copy_n(given.shape_ptr(), given.ndim(), tile.shape.begin());
  std::copy_n(given.stride_ptr(), given.ndim(), tile.stride_elems.begin());
  return array;
}

bool is_contiguous(const Array& array) {
  const Tile& tile = array.argument.tile;
  int64_t expected = 1;
  bool contiguous = true;
  for (int axis = tile.rank - 1; axis >= 0; --axis) {
    contiguous &= tile.shape[axis] == 1 || tile.stride_elems[axis] == expected;
    expected *= tile.shape[axis];
  }
  return contiguous || expected == 0;
}

Array flattened(const Array& array) {
  if (!is_contiguous(array)) throw nb::value_error("only a contiguous array can be flattened");
  Array flat = array;
  Tile& tile = flat.argument.tile;
  tile.shape[0] = vm::product(vm::shape_of(tile));
  tile.stride_elems[0] = 1;
  tile.rank = 1;
  return flat;
}

std::span<std::byte> bytes_in(const Array& array) {
  const Tile tile = flattened(array).argument.tile;
  return {tile.data, static_cast<size_t>(tile.shape[0] * bytes_of(tile.dtype))};
}

void poison_array(const Array& array) {
  if (array.argument.read_only) throw nb::value_error("a read-only array cannot be poisoned");
  const std::span<std::byte> bytes = bytes_in(array);
  std::fill_n(bytes.data(), bytes.size(), vm::undefined_byte(array.argument.tile.dtype, true));
}

bool holds_poison(const Array& array) {
  const DType dtype = array.argument.tile.dtype;
  const std::span<std::byte> bytes = bytes_in(array);
  std::array<std::byte, sizeof(Scalar)> element{};
  element.fill(vm::undefined_byte(dtype, true));
  const auto size = static_cast<size_t>(bytes_of(dtype));
  for (size_t at = 0; at < bytes.size();) {
    const void* found = memmem(&bytes[at], bytes.size() - at, element.data(), size);
    if (found == nullptr) break;
    at = static_cast<size_t>(static_cast<const std::byte*>(found) - bytes.data());
    if (at % size == 0) return true;
    at += size - (at % size);
  }
  return false;
}

Array whole_storage(const Array& array, int64_t bytes_before, int64_t bytes) {
  Array whole = array;
  whole.argument.is_whole_storage = true;
  Tile& tile = whole.argument.tile;
  tile.data -= bytes_before;
  tile.shape[0] = bytes / bytes_of(tile.dtype);
  tile.stride_elems[0] = 1;
  tile.rank = 1;
  return whole;
}

/// Whether no two of the arrays among a launch's arguments lie within each other's span.
bool are_apart(nb::handle arguments) {
  std::vector<vm::ByteRange> spans;
  for (const nb::handle each : arguments) {
    if (!nb::isinstance<Array>(each)) continue;
    vm::View view{nb::cast<const Array&>(each).argument.tile};
    view.valid = view.shape;
    if (const vm::ByteRange span = vm::span_of(view); !span.empty()) spans.push_back(span);
  }
  std::ranges::sort(spans, {}, &vm::ByteRange::begin);
  return std::ranges::adjacent_find(spans, &vm::ByteRange::overlaps) == spans.end();
}

Argument argument_from(const Executable& executable, size_t index, nb::handle given) {
  if (nb::isinstance<Array>(given)) return nb::cast<const Array&>(given).argument;
  if (index >= executable.parameter_count()) return Scalar{};
  const DType dtype = executable.parameter_type(index).dtype;
  const auto literal = literal_from(given);
  if (!literal || (std::holds_alternative<double>(*literal) && is_integer(dtype))) {
    throw Error({{},
                 fmt::format("argument {} must be {}, got {}", index + 1, to_string(executable.parameter_type(index)),
                             nb::repr(given).c_str()),
                 "check the order and the types of the arguments"});
  }
  return convert(literal_bits(*literal), own_dtype(*literal), dtype);
}

void run(const Executable& executable, nb::handle given, int threads, bool poison, nb::handle print, ranks::Rank* rank,
         nb::handle confirm) {
  RunOptions options{.threads = threads, .poison = poison, .rank = rank};
  if (!confirm.is_none()) {
    options.confirm = [confirm] {
      const nb::gil_scoped_acquire gil;
      return nb::cast<bool>(confirm());
    };
  }
  launch(executable, given, std::move(options), print);
}

}  // namespace

void launch(const Executable& executable, nb::handle arguments, RunOptions options, nb::handle print) {
  // Holding the arrays here keeps their memory alive whatever other threads do meanwhile.
  const nb::tuple held(arguments);
  std::vector<Argument> given;
  given.reserve(held.size());
  for (const nb::handle each : held) given.push_back(argument_from(executable, given.size(), each));
  ProgressDisplay display;
  options.print = [print](std::string_view text) {
    const nb::gil_scoped_acquire gil;
    print(text_of(std::string(text)));
  };
  options.poll = [&display](const Progress& progress) { display.poll(progress); };
  const nb::gil_scoped_release released;
  executable.run(given, options);
}

void bind_engine(nb::module_& module) {
  nb::class_<Array>(module, "Array")
      .def(
          "__init__",
          [](Array* self, nb::handle source, std::optional<std::string_view> dtype) {
            new (self) Array(borrow(source, dtype));
          },
          "source"_a, "dtype"_a = nb::none())
      .def_prop_ro("dtype", [](const Array& self) { return name_of(self.argument.tile.dtype); })
      .def_prop_ro("shape", [](const Array& self) { return shape_tuple(vm::shape_of(self.argument.tile)); })
      .def_prop_ro("strides",
                   [](const Array& self) {
                     const Tile& tile = self.argument.tile;
                     return std::vector(tile.stride_elems.begin(), tile.stride_elems.begin() + tile.rank);
                   })
      .def_prop_ro("contiguous", is_contiguous)
      .def_prop_ro("address", [](const Array& self) { return reinterpret_cast<uintptr_t>(self.argument.tile.data); })
      .def("flattened", flattened)
      .def("poison", poison_array)
      .def("holds_poison", holds_poison)
      .def("whole_storage", whole_storage, "bytes_before"_a, "bytes"_a);
  nb::class_<Executable>(module, "Executable")
      .def(
          "__init__",
          [](Executable* self, const KernelHandle& kernel, std::string_view isa, std::string_view chip) {
            new (self) Executable(*kernel.kernel, isa, false, chip);
          },
          "kernel"_a, "isa"_a = "", "chip"_a = "a3")
      .def("run", run, "arguments"_a, "threads"_a, "poison"_a, "print"_a, "rank"_a.none() = nb::none(),
           "confirm"_a.none() = nb::none());
  module.def("are_apart", are_apart, "arguments"_a);
  module.def("has_fixed_writes", [](const KernelHandle& handle, size_t position) {
    return vm::has_fixed_writes(*handle.kernel, *handle.kernel->body.arguments.at(position));
  });
  module.def("written_parameters", [](const KernelHandle& handle) {
    nb::list written;
    for (const bool each : written_parameters(*handle.kernel)) written.append(each);
    return written;
  });
  module.def(
      "set_print_options",
      [](int64_t threshold, int64_t edge_items, int64_t line_width, int precision, bool suppresses) {
        vm::set_print_options({threshold, edge_items, line_width, precision, suppresses});
      },
      "threshold"_a, "edge_items"_a, "line_width"_a, "precision"_a, "suppresses"_a);
  module.def("supported_isas", supported_isas);
}

}  // namespace tilewright::bindings
