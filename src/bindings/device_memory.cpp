// Relabels the memory of a tensor as the CPU's or the `npu` device's, and counts what the device holds.

#include <nanobind/ndarray.h>

#include <array>
#include <atomic>
#include <climits>
#include <memory>

#include "bindings/bindings.h"
#include "native/global_memory.h"

namespace tilewright::bindings {
namespace {

using namespace nb::literals;

/// As DLPack lays it out.
struct ManagedTensor {
  nb::dlpack::dltensor tensor;
  void* owner;
  void (*deleter)(ManagedTensor*);
};

/// What the live tensors of one device amount to. Any thread may free one, so each figure is an atomic.
struct Usage {
  void add(int64_t amount) {
    taken += amount;
    const int64_t now = held += amount;
    int64_t known = peak;
    while (known < now && !peak.compare_exchange_weak(known, now)) {
    }
  }
  [[nodiscard]] nb::tuple figures() const {
    return nb::make_tuple(held.load(), peak.load(), taken.load(), taken - held);
  }

  std::atomic<int64_t> held;
  std::atomic<int64_t> peak;
  std::atomic<int64_t> taken;
};

struct DeviceUsage {
  Usage bytes;
  Usage blocks;
};

// torch numbers devices in 7 bits.
std::array<DeviceUsage, 128> device_usage;

nb::capsule lend_to_host(const nb::capsule& capsule) {
  static_cast<ManagedTensor*>(capsule.data())->tensor.device = {nb::device::cpu::value, 0};
  return capsule;
}

nb::capsule lend_to_device(const nb::capsule& capsule, int32_t index) {
  constexpr int32_t kPrivateUse = 12;
  struct Loan {
    void* owner;
    void (*deleter)(ManagedTensor*);
    vm::ByteRange range;
    DeviceUsage& usage;
  };
  auto* managed = static_cast<ManagedTensor*>(capsule.data());
  nb::dlpack::dltensor& tensor = managed->tensor;
  tensor.device = {kPrivateUse, index};
  int64_t last = 0;
  int64_t dense = 1;
  for (int axis = tensor.ndim - 1; axis >= 0; --axis) {
    last += (tensor.shape[axis] - 1) * (tensor.strides != nullptr ? tensor.strides[axis] : dense);
    dense *= tensor.shape[axis];
  }
  if (dense == 0) return capsule;
  const int64_t element_bytes = parts_of(int64_t{tensor.dtype.bits} * tensor.dtype.lanes, CHAR_BIT);
  const vm::ByteRange range =
      native::range_of(static_cast<std::byte*>(tensor.data) + tensor.byte_offset, (last + 1) * element_bytes);
  native::register_memory(range);
  DeviceUsage& usage = device_usage.at(tensor.device.device_id);
  usage.bytes.add(static_cast<int64_t>(range.end - range.begin));
  usage.blocks.add(1);
  managed->owner = new Loan{managed->owner, managed->deleter, range, usage};
  managed->deleter = [](ManagedTensor* self) {
    const std::unique_ptr<Loan> loan(static_cast<Loan*>(self->owner));
    native::unregister_memory(loan->range);
    loan->usage.bytes.held -= static_cast<int64_t>(loan->range.end - loan->range.begin);
    --loan->usage.blocks.held;
    self->owner = loan->owner;
    loan->deleter(self);
  };
  return capsule;
}

}  // namespace

void bind_device_memory(nb::module_& module) {
  module.def("lend_to_host", lend_to_host, "capsule"_a);
  module.def("lend_to_device", lend_to_device, "capsule"_a, "index"_a);
  module.def("device_usage", [](size_t device) {
    return nb::make_tuple(device_usage.at(device).bytes.figures(), device_usage.at(device).blocks.figures());
  });
  module.def("reset_device_peak", [](size_t device) {
    for (Usage* usage : {&device_usage.at(device).bytes, &device_usage.at(device).blocks})
      usage->peak = usage->held.load();
  });
}

}  // namespace tilewright::bindings
