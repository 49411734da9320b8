#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace tilewright::api {

using Shape = std::vector<int64_t>;

/// A row-major array in host memory. Copies of it share that memory. A dtype has its name in the IR, such as "f16".
class Tensor {
 public:
  /// Allocates zeros.
  Tensor(std::string_view dtype, Shape shape);
  /// Borrows `data`, which must hold that many elements and outlive every use.
  Tensor(std::string_view dtype, Shape shape, void* data);

  [[nodiscard]] std::string_view dtype() const;
  [[nodiscard]] const Shape& shape() const;
  [[nodiscard]] int64_t elements() const;
  [[nodiscard]] int64_t bytes() const;
  [[nodiscard]] void* data() const;

  /// The element at a row-major position. One outside the tensor throws `std::out_of_range`.
  [[nodiscard]] double get(int64_t position) const;
  /// Rounds to the nearest value of the dtype.
  void set(int64_t position, double value) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace tilewright::api
