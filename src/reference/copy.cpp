#include <cstring>

#include "reference/element.h"
#include "reference/kernels.h"

namespace tilewright::reference {
namespace {

template <typename Word>
void copy(const Block& block) {
  const Plane in = block.in[0];
  const Plane out = block.out;
  const int64_t columns = block.columns;
  const bool is_dense = in.step_bytes == sizeof(Word) && out.step_bytes == sizeof(Word);
  for (int64_t row = 0; row < block.rows; ++row) {
    if (is_dense) {
      // Not memcpy: a view may be copied onto itself.
      std::memmove(out.row(row), in.row(row), columns * sizeof(Word));
      continue;
    }
    for (int64_t i = 0; i < columns; ++i) store(out.from(row, i).data, 0, load<Word>(in.from(row, i).data));
  }
}

}  // namespace

BlockKernel copy_kernel(int64_t element_bytes) {
  return with_word(element_bytes, []<typename Word>(Word) { return &copy<Word>; });
}

}  // namespace tilewright::reference
