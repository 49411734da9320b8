"""Operations that read or write at positions given by a tensor."""

from __future__ import annotations

from collections.abc import Sequence

from tilewright._core import Value
from tilewright._dialects.tensor import views
from tilewright._dialects.tensor.compilation import bad_type, bad_value, emit
from tilewright._dialects.tensor.movement import clone, move
from tilewright._dialects.tensor.operands import (
    Number,
    Operand,
    axis_argument,
    common_dtype,
    dtype_argument,
    number,
    read,
    tensor_argument,
)
from tilewright._dialects.tensor.scalar import constant
from tilewright._dialects.tensor.tensor import Tensor
from tilewright._staging import region

_COMBINATIONS = {None: "replace", "add": "add", "multiply": "mul"}


def _indices(index: Tensor, *ranks: int) -> Value:
    if not tensor_argument(index).dtype.is_int():
        raise bad_type(f"indices must be integers, got {index.dtype.name}", "convert them with `pypto.cast`")
    if index.dim not in ranks:
        raise bad_value(
            f"the indices must have {' or '.join(map(str, ranks))} axes, got shape {index.shape}", "reshape them"
        )
    return read(index)


def _cut_to(view: Value, indices: Value, axis: int) -> Value:
    """As in torch, the indices may cover only a corner of the other axes."""
    return views.window(view, views.replaced(views.extents(indices), axis, views.extents(view)[axis]))


def _spread(positions: Value, axis: int, like: Value) -> Value:
    """One position for each slice along `axis`, repeated for all its elements."""
    sizes = views.replaced(views.extents(like), axis, *views.extents(positions))
    return emit("broadcast", views.along(positions, axis, views.rank(like)), sizes)


def _take(source: Value, axis: int, positions: Value) -> Value:
    return emit("gather", source, _spread(positions, axis, source), axis=axis)


def _put(target: Value, axis: int, positions: Value, values: Value, combine: str = "replace") -> None:
    have, want = (views.replaced(each.type.shape, axis) for each in (values, target))
    if len(have) != len(want) or any(None not in pair and pair[0] > pair[1] for pair in zip(have, want, strict=True)):
        raise bad_value(
            f"slices of {values.type} do not fit {target.type}", f"their shapes must agree, except on axis {axis}"
        )
    indices = _spread(positions, axis, values)
    emit("scatter", values, indices, into=_cut_to(target, indices, axis), axis=axis, combine=combine)


def gather(input: Tensor, dim: int, index: Tensor) -> Tensor:
    source, axis, indices = read(input), axis_argument(dim, input.dim), _indices(index, input.dim)
    return Tensor.of(emit("gather", _cut_to(source, indices, axis), indices, axis=axis))


def index_select(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """The axes of `index` take the place of axis `dim`."""
    source, axis, indices = read(input), axis_argument(dim, input.dim), _indices(index, 1, 2)
    if index.dim == 1:
        return Tensor.of(_take(source, axis, indices))
    taken = _take(source, axis, views.flattened(indices))
    result = views.reshaped(taken, views.replaced(views.extents(source), axis, *views.extents(indices)))
    valid = views.replaced(views.valid_extents(source), axis, *views.valid_extents(indices))
    return Tensor.of(views.with_valid(result, valid))


def scatter(input: Tensor, dim: int, index: Tensor, src: Operand, *, reduce: str | None = None) -> Tensor:
    if reduce not in _COMBINATIONS:
        raise bad_value(f"`reduce` cannot be {reduce!r}", 'use "add" or "multiply", or leave it out')
    dtype, axis, indices = common_dtype((input, src)), axis_argument(dim, input.dim), _indices(index, input.dim)
    sizes = views.extents(indices)
    values = (
        views.window(read(src), sizes) if isinstance(src, Tensor) else views.filled(sizes, dtype, number(src, dtype))
    )
    result = emit("copy", read(input))
    emit("scatter", values, indices, into=_cut_to(result, indices, axis), axis=axis, combine=_COMBINATIONS[reduce])
    return Tensor.of(result)


def scatter_(input: Tensor, dim: int, index: Tensor, src: Operand, *, reduce: str | None = None) -> Tensor:
    move(input, scatter(input, dim, index, src, reduce=reduce))
    return input


def scatter_update(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """Writes rows into a cache, in place. With four axes, an index counts block * block size + slot."""
    common_dtype((tensor_argument(input), tensor_argument(src)))
    if dim != -2 or input.dim not in (2, 4) or src.dim != input.dim:
        raise bad_value(
            f"`scatter_update` cannot write {src.shape} into {input.shape} on axis {dim}",
            "both tensors must have 2 axes, or both 4, and `dim` must be -2",
        )
    indices, rows, cache = _indices(index, 2), read(src), input.cell.write()
    batch, sequence = views.extents(indices)
    width = views.product(views.extents(cache)[input.dim // 2 :])
    cache = views.reshaped(cache, [views.product(views.extents(cache)[: input.dim // 2]), width])
    # Batch and sequence stay apart, since the valid part of each may be short.
    rows = views.reshaped(rows, [batch, sequence, width])
    slots = emit("broadcast", views.unsqueezed(indices, 2), [batch, sequence, width])
    if batch == 1 or sequence == 1:
        rows, slots = (views.reshaped(each, [views.product([batch, sequence]), width]) for each in (rows, slots))
        emit("scatter", rows, slots, into=cache, axis=0)
        return input
    with region("for", 0, batch, 1) as (entry,):
        part = [views.squeezed(views.narrowed(each, 0, entry, 1), 0) for each in (rows, slots)]
        emit("scatter", *part, into=cache, axis=0)
    return input


def index_add_(input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: Number = 1) -> Tensor:
    dtype = common_dtype((tensor_argument(input), tensor_argument(source)))
    values, positions, factor = read(source), _indices(index, 1), number(alpha, dtype)
    if factor.constant != 1:
        values = emit("mul", values, factor)
    _put(input.cell.write(), axis_argument(dim, input.dim), positions, values, "add")
    return input


# Upstream documents this one as leaving its input alone, but changes the input all the same.
index_add = index_add_


def index_add_ub(input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: Number = 1) -> Tensor:
    return index_add_(clone(input), dim, index, source, alpha=alpha)


def index_add__ub(input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: Number = 1) -> Tensor:
    move(input, index_add_ub(input, dim, index, source, alpha=alpha))
    return input


def index_put_(input: Tensor, indices: Sequence[Tensor], values: Tensor, accumulate: bool = False) -> None:
    """Each tensor of `indices` holds the positions on one leading axis."""
    common_dtype((tensor_argument(input), tensor_argument(values)))
    if not indices or len(indices) + values.dim != input.dim + 1:
        raise bad_value(
            f"{len(indices)} tensors of indices and values of shape {values.shape} do not fit shape {input.shape}",
            "the values have one axis for the indices, and then the axes that are not indexed",
        )
    rows, coordinates = read(values), [views.converted(_indices(each, 1), "i64") for each in indices]
    target = input.cell.write()
    sizes, positions = views.extents(target), coordinates[0]
    for size, coordinate in zip(sizes[1:], coordinates[1:], strict=False):
        # A coordinate past its axis becomes one that is refused, and not one of the next row.
        inside = emit("and", emit("ge", coordinate, 0), emit("lt", coordinate, size))
        positions = emit("select", inside, emit("add", emit("mul", positions, size), coordinate), -1)
    flat = views.reshaped(target, [views.product(sizes[: len(indices)]), *sizes[len(indices) :]])
    _put(flat, 0, positions, rows, "add" if accumulate else "replace")


def one_hot(input: Tensor, num_classes: int) -> Tensor:
    classes = constant(num_classes, "`num_classes`")
    if classes <= 0:
        raise bad_value(f"`num_classes` must be positive, got {classes}", "give the number of classes")
    labels = views.unsqueezed(views.converted(_indices(input, 1, 2, 3), "i64"), input.dim)
    return Tensor.of(emit("cast", emit("eq", labels, views.counting(classes, "i64")), dtype="i64"))


def _rows_onward(cache: Tensor) -> Value:
    """A view says only where a paged cache starts and how wide it is. Its rows run to the end of the source."""
    dtype_argument(cache.dtype)
    if cache.cut_from is None:
        return cache.ir
    source, offsets = cache.cut_from
    rows = _rows_onward(source)
    height = emit("sub", views.extents(rows)[0], offsets[0])
    return views.window(rows, [height, cache.shape[1]], offsets, [height, cache.valid_shape[1]])


def _paged_rows(cache: Value, indices: Tensor, block_table: Tensor, block_size: int) -> Value:
    tokens, table = (views.squeezed(_indices(each, 2), 0) for each in (indices, block_table))
    tokens = views.converted(tokens, "i64")
    blocks = views.converted(emit("gather", table, emit("div", tokens, block_size)), "i64")
    return _take(cache, 0, emit("add", emit("mul", blocks, block_size), emit("rem", tokens, block_size)))


def gather_in_ub(param: Tensor, indices: Tensor, block_table: Tensor, block_size: int, axis: int) -> Tensor:
    """The rows of a paged cache that hold the given tokens."""
    if tensor_argument(param).dim != 2 or axis_argument(axis, 2) != 0:
        raise bad_value(f"cannot gather on axis {axis} of shape {param.shape}", "give two axes, and `axis=-2`")
    return Tensor.of(_paged_rows(_rows_onward(param), indices, block_table, block_size))


def gather_in_l1(
    src: Tensor, indices: Tensor, block_table: Tensor, block_size: int, size: int, is_b_matrix: bool, is_trans: bool
) -> Tensor:
    """As `gather_in_ub`, for the first `size` columns. The two flags tell the chip how `matmul` will use the rows."""
    if tensor_argument(src).dim != 2:
        raise bad_value(f"cannot gather rows of shape {src.shape}", "give two axes")
    return Tensor.of(_paged_rows(views.narrowed(_rows_onward(src), 1, 0, size), indices, block_table, block_size))
