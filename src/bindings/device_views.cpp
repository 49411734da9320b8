// The `npu` kernels of torch's view operators, which indexing is made of. They are the CPU's own, since those touch no
// element, and no Python runs on the way to them. torch is not linked: its functions are found by name.

#include <dlfcn.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <bit>
#include <memory>
#include <new>
#include <optional>
#include <string>
#include <vector>

#include "bindings/bindings.h"

namespace tilewright::bindings {
namespace {

/// Laid out as `at::Tensor` is. Its destructor makes it travel in memory, as that does.
struct TorchTensor {
  ~TorchTensor() {}  // NOLINT(modernize-use-equals-default)
  void* body;
};

/// As `c10::IntArrayRef`.
struct TorchIntegers {
  const int64_t* data;
  size_t size;
};

/// A value on the stack of torch's stable C interface. The kernel owns its arguments.
using Boxed = uint64_t;
using BoxedKernel = void (*)(Boxed* stack, uint64_t arguments, uint64_t results);

struct TorchFunctions {
  int32_t (*open_library)(const char* space, const char* key, const char* file, uint32_t line, void** library);
  int32_t (*add_kernel)(void* library, const char* name, BoxedKernel kernel, uint64_t version);
  int32_t (*new_tensor)(TorchTensor** tensor);
  int32_t (*delete_tensor)(TorchTensor* tensor);
  int32_t (*list_size)(Boxed list, size_t* size);
  int32_t (*list_item)(Boxed list, size_t index, Boxed* item);
  int32_t (*delete_list)(Boxed list);
  int32_t (*delete_boxed)(Boxed* value);
  TorchTensor (*view)(const TorchTensor&, TorchIntegers sizes);
  TorchTensor (*reshape_alias)(const TorchTensor&, TorchIntegers sizes, TorchIntegers strides);
  TorchTensor (*as_strided)(const TorchTensor&, TorchIntegers sizes, TorchIntegers strides,
                            std::optional<int64_t> offset);
} torch_functions;

/// False if this torch lacks one. The name of a C++ function holds its signature, so one that is found also fits.
bool find_torch_functions(void* library) {
  const auto find = [&]<typename Function>(Function*& function, const char* name) {
    function = reinterpret_cast<Function*>(dlsym(library, name));
    return function != nullptr;
  };
  TorchFunctions& all = torch_functions;
  return find(all.open_library, "aoti_torch_library_init_impl") && find(all.add_kernel, "torch_library_impl") &&
         find(all.new_tensor, "aoti_torch_new_uninitialized_tensor") &&
         find(all.delete_tensor, "aoti_torch_delete_tensor_object") && find(all.list_size, "torch_list_size") &&
         find(all.list_item, "torch_list_get_item") && find(all.delete_list, "torch_delete_list") &&
         find(all.delete_boxed, "torch_delete_stable_ivalue") &&
         find(all.view, "_ZN2at6native4viewERKNS_6TensorEN3c108ArrayRefIlEE") &&
         find(all.reshape_alias, "_ZN2at6native14_reshape_aliasERKNS_6TensorEN3c108ArrayRefIlEES6_") &&
         find(all.as_strided, "_ZN2at6native21as_strided_tensorimplERKNS_6TensorEN3c108ArrayRefIlEES6_St8optionalIlE");
}

class UnboxedIntegers {
 public:
  explicit UnboxedIntegers(Boxed list) {
    size_t size = 0;
    torch_functions.list_size(list, &size);
    items_.resize(size);
    for (size_t i = 0; i < size; ++i) torch_functions.list_item(list, i, reinterpret_cast<Boxed*>(&items_[i]));
    torch_functions.delete_list(list);
  }
  [[nodiscard]] TorchIntegers all() const { return {items_.data(), items_.size()}; }

 private:
  std::vector<int64_t> items_;
};

/// Replaces the tensor at the bottom of the stack with a view of it. torch's errors pass through.
template <typename Make>
void give_view(Boxed* stack, const Make& make) {
  using Owner = std::unique_ptr<TorchTensor, decltype(torch_functions.delete_tensor)>;
  const Owner source(std::bit_cast<TorchTensor*>(stack[0]), torch_functions.delete_tensor);
  void* body = make(*source).body;
  TorchTensor* result = nullptr;
  if (torch_functions.new_tensor(&result) != 0) throw std::bad_alloc();
  result->body = body;
  stack[0] = std::bit_cast<Boxed>(result);
}

void npu_view(Boxed* stack, uint64_t /*arguments*/, uint64_t /*results*/) {
  const UnboxedIntegers sizes(stack[1]);
  give_view(stack, [&](const TorchTensor& source) { return torch_functions.view(source, sizes.all()); });
}

void npu_reshape_alias(Boxed* stack, uint64_t /*arguments*/, uint64_t /*results*/) {
  const UnboxedIntegers sizes(stack[1]);
  const UnboxedIntegers strides(stack[2]);
  give_view(stack, [&](const TorchTensor& source) {
    return torch_functions.reshape_alias(source, sizes.all(), strides.all());
  });
}

void npu_as_strided(Boxed* stack, uint64_t /*arguments*/, uint64_t /*results*/) {
  const UnboxedIntegers sizes(stack[1]);
  const UnboxedIntegers strides(stack[2]);
  std::optional<int64_t> offset;
  if (auto* given = std::bit_cast<Boxed*>(stack[3])) {
    offset = static_cast<int64_t>(*given);
    torch_functions.delete_boxed(given);
  }
  give_view(stack, [&](const TorchTensor& source) {
    return torch_functions.as_strided(source, sizes.all(), strides.all(), offset);
  });
}

/// `path` is of a library that is loaded, and that is torch's or links it. Gives the operators that now have a kernel.
std::vector<std::string> register_views(const std::string& path) {
  constexpr uint64_t kInterfaceVersion = uint64_t{2} << 56U | uint64_t{13} << 48U;
  void* torch = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  void* library = nullptr;
  std::vector<std::string> served;
  if (torch == nullptr || !find_torch_functions(torch) ||
      torch_functions.open_library("aten", "PrivateUse1", "tilewright", 0, &library) != 0) {
    return served;
  }
  for (const auto& [name, kernel] : {std::pair<const char*, BoxedKernel>{"view", npu_view},
                                     {"_reshape_alias", npu_reshape_alias},
                                     {"as_strided", npu_as_strided}}) {
    if (torch_functions.add_kernel(library, name, kernel, kInterfaceVersion) == 0) served.emplace_back(name);
  }
  return served;
}

}  // namespace

void bind_device_views(nb::module_& module) { module.def("register_views", register_views, nb::arg("path")); }

}  // namespace tilewright::bindings
