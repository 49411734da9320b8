#include "tile/transfer.h"

#include "tile/scratch.h"

namespace tilewright {

Transfer::Transfer(const Kernels& kernels, const Cast& cast)
    : cast_(cast),
      convert_(converts() ? kernels.cast(cast) : nullptr),
      copy_source_(kernels.copy(bytes_of(cast.from))),
      copy_target_(kernels.copy(bytes_of(cast.to))) {}

void Transfer::operator()(int64_t rows, int64_t columns, const Plane& source, const Plane& target) const {
  if (rows == 0 || columns == 0) return;
  const Block block{rows, columns, target, {source}};
  if (!converts()) return copy_source_(block);
  if (is_dense(source, columns, from()) && is_dense(target, columns, to())) return convert_(block, cast_);

  const int64_t count = rows * columns;
  const Scratch before(count * bytes_of(from()));
  const Scratch after(count * bytes_of(to()));
  const Plane gathered = dense_plane(before.data(), columns, from());
  const Plane converted = dense_plane(after.data(), columns, to());
  copy_source_({rows, columns, gathered, {source}});
  convert_({1, count, converted, {gathered}}, cast_);
  copy_target_({rows, columns, target, {converted}});
}

Plane Transfer::densely(int64_t rows, int64_t columns, const Plane& source, std::byte* buffer) const {
  if (!converts() && is_dense(source, columns, from())) return source;
  const Plane copy = dense_plane(buffer, columns, to());
  (*this)(rows, columns, source, copy);
  return copy;
}

}  // namespace tilewright
