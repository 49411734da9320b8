"""Operations that view, rearrange and store tensors without computing on them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from tilewright._core import Value
from tilewright._dialects.pypto_dtypes import DataType
from tilewright._dialects.tensor import views
from tilewright._dialects.tensor.cell import Cell
from tilewright._dialects.tensor.compilation import bad_type, bad_value, emit
from tilewright._dialects.tensor.operands import (
    Number,
    alike,
    axis_argument,
    codec_of,
    common_dtype,
    dtype_argument,
    fixed_shape,
    is_float,
    number,
    per_axis,
    read,
    shared_dtype,
    tensor_argument,
    with_valid_shape,
)
from tilewright._dialects.tensor.scalar import SymInt, constant, symbolic
from tilewright._dialects.tensor.tensor import Tensor

# For each pattern of `gathermask`: the size of a group, and which of its elements is kept.
_GATHER_PATTERNS = {1: (2, 0), 2: (2, 1), 3: (4, 0), 4: (4, 1), 5: (4, 2), 6: (4, 3), 7: (1, 0)}


def view(
    input: Tensor,
    shape: Sequence[int] | None = None,
    offsets: Sequence[SymInt] | None = None,
    *,
    valid_shape: Sequence[SymInt] | None = None,
    dtype: DataType | None = None,
) -> Tensor:
    """A window that may overhang `input`, or with `dtype` the same bytes as another type."""
    rank = tensor_argument(input).dim
    if dtype is not None:
        return _reinterpreted(input, dtype)
    sizes = fixed_shape(per_axis(shape, rank, "the shape"), "a view")
    source, starts = input.ir, per_axis(offsets, rank, "the offsets")
    valid = per_axis(valid_shape, rank, "valid_shape") if valid_shape else []
    if valid:
        # An explicit valid shape replaces the source's, so only the source's shape still bounds it.
        source = views.with_valid(source, views.extents(source))
    stored = (
        input.stored(sizes, "the shape"),
        input.stored(starts, "the offset"),
        input.stored(valid, "", round_up=True),
    )
    result = input.viewed_as(views.window(source, *stored))
    result.cut_from = input, starts
    return result


def _reinterpreted(input: Tensor, dtype: DataType) -> Tensor:
    if input.cell.borrows:
        # Its last axis may not be contiguous.
        input = clone(input)
    is_packed = codec_of(dtype) is not None
    cell = Cell.borrowing(emit("bitcast", input.ir, dtype="u8" if is_packed else dtype_argument(dtype)), input.cell)
    cell.packed = dtype if is_packed else None
    return Tensor.holding(cell, input.format)


def assemble(*args: Any, parallel: bool = False) -> None:
    """`assemble(source, offsets, target)`, or `assemble([(source, offsets), ...], target)`."""
    if len(args) == 3 and not isinstance(args[0], Sequence):
        _store("copy", *args)
    elif len(args) == 2 and isinstance(args[0], Sequence):
        for source, offsets in args[0]:
            _store("copy", source, offsets, args[1])
    else:
        raise bad_type(
            f"`assemble` cannot take these {len(args)} arguments", "call `assemble(source, offsets, target)`"
        )


def atomic_add(src: Tensor, offsets: Sequence[SymInt], dst: Tensor) -> None:
    _store("atomic_add", src, offsets, dst)


def _store(op: str, source: Tensor, offsets: Sequence[SymInt], target: Tensor) -> None:
    (shared_dtype if op == "copy" else common_dtype)((tensor_argument(target), tensor_argument(source)))
    if source.dim != target.dim:
        raise bad_value(
            f"a tensor of shape {source.shape} cannot be stored in one of shape {target.shape}",
            "reshape it to as many axes as the target has",
        )
    value, starts = source.ir, per_axis(offsets, target.dim, "the offsets")
    emit(op, value, into=views.window(target.cell.write(), views.extents(value), target.stored(starts, "the offset")))


def move(target: Tensor, other: Tensor) -> None:
    """Makes `target` take the value of `other`. For a parameter, that writes the caller's memory."""
    if tensor_argument(other) is target:
        return
    if target.is_empty():
        target.bind(Cell(other.ir))
    if not target.cell.pinned:
        target.cell.assign(other.cell)
        target.bind(target.cell, other.declared_shape)
        target.format = other.format
        return
    have, want = other.ir_type.shape, target.ir_type.shape
    if len(have) != len(want) or (have != want and views.count(have) == views.count(want) is not None):
        other = other.viewed_as(views.reshaped(other.ir, target.stored(target.shape, "the shape")))
    for axis, (size, room) in enumerate(zip(other.ir_type.shape, target.ir_type.shape, strict=True)):
        if size is None or room is None or size > room:
            valid, extent = other.valid_shape[axis], symbolic(target.shape[axis])
            message = f"the value has %s elements on axis {axis}, but the parameter has only %s"
            emit("assert", emit("le", valid, extent), valid, extent, format=message, hint="pass a larger output")
    _store("copy", other, [0] * target.dim, target)


def reshape(
    input: Tensor, shape: Sequence[SymInt], *, valid_shape: Sequence[SymInt] | None = None, inplace: bool = False
) -> Tensor:
    """With `inplace`, the result is another name for the memory of `input`, and its sizes may be symbolic."""
    source = tensor_argument(input).ir
    if inplace and valid_shape:
        raise bad_value("an in-place reshape cannot have a `valid_shape`", "leave out one of the two")
    sizes = [symbolic(size) for size in shape]
    if not inplace and not all(size.is_concrete() for size in sizes):
        raise bad_type(f"`reshape` needs constant sizes, got {sizes}", "pass `inplace=True` for a dynamic shape")
    unknown = [axis for axis, size in enumerate(sizes) if size.is_concrete() and size.concrete() == -1]
    if unknown:
        count = views.count([size if isinstance(size, int) else None for size in input.declared_shape])
        if len(unknown) > 1 or count is None:
            raise bad_value(f"the -1 in {sizes} cannot be worked out", "use it once, and on a tensor of static shape")
        sizes[unknown[0]] = symbolic(count) // math.prod(views.replaced(sizes, unknown[0]))
    result = views.reshaped(source, input.stored(sizes, "the shape"))
    if not inplace:
        return input.viewed_as(with_valid_shape(result, input.stored(valid_shape or (), "", round_up=True)))
    alias = Tensor(format=input.format)
    alias.bind(Cell.aliasing(result, input.cell), sizes)
    return alias


def clone(input: Tensor) -> Tensor:
    return Tensor.holding(Cell(emit("copy", tensor_argument(input).ir), packed=input.cell.packed), input.format)


def unsqueeze(input: Tensor, dim: int) -> Tensor:
    axis = axis_argument(dim, tensor_argument(input).dim + 1)
    return input.viewed_as(views.unsqueezed(read(input) if axis == input.dim else input.ir, axis))


def transpose(input: Tensor, dim0: int, dim1: int) -> Tensor:
    source = read(input)
    return input.viewed_as(views.swapped(source, axis_argument(dim0, input.dim), axis_argument(dim1, input.dim)))


def permute(input: Tensor, dims: Sequence[int]) -> Tensor:
    source = read(input)
    return input.viewed_as(emit("permute", source, axes=[axis_argument(dim, input.dim) for dim in dims]))


def expand_clone(input: Tensor, shape: Sequence[int], *, valid_shape: Sequence[SymInt] | None = None) -> Tensor:
    expanded = emit("broadcast", read(input), fixed_shape(shape))
    return input.viewed_as(with_valid_shape(expanded, valid_shape))


def concat(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Parts are placed by their shapes. On the other axes, the result is as valid as the first part."""
    if not isinstance(tensors, Sequence) or not tensors:
        raise bad_type("`concat` takes a list of at least one tensor", "call `concat([a, b], dim)`")
    parts = alike(*map(tensor_argument, tensors))
    return Tensor.of(views.joined(parts, axis_argument(dim, tensors[0].dim)))


def _filler(x: Value, mode: str, value: Number) -> Value:
    if mode != "constant":
        raise bad_value(f"padding has no mode {mode!r}", 'use "constant"')
    if isinstance(value, float) and not is_float(x):
        raise bad_value(f"a tensor of integers cannot be padded with the float {value}", "give an int")
    return number(value, x.type.dtype)


def fillpad(x: Tensor, mode: str = "constant", value: Number = 0) -> Tensor:
    """Fills what lies outside the valid shape, so that the result is wholly valid."""
    source = read(x)
    return Tensor.of(emit("pad", source, _filler(source, mode, value)))


def pad(x: Tensor, padding: Sequence[int], mode: str = "constant", value: Number = 0) -> Tensor:
    """`padding` is (0, right) or (0, right, 0, bottom)."""
    source, amounts = read(x), [constant(each, "an amount of padding") for each in padding]
    if len(amounts) not in (2, 4) or len(amounts) > 2 * x.dim or any(amounts[::2]) or min(amounts) < 0:
        raise bad_value(
            f"{amounts} is no padding for a tensor of shape {x.shape}",
            "only the ends of the last two axes grow: give (0, right) or (0, right, 0, bottom)",
        )
    sizes, valid = x.shape, views.valid_extents(source)
    for axis, amount in zip((-1, -2), amounts[1::2], strict=False):
        valid[axis] = sizes[axis] = sizes[axis] + amount
    return Tensor.of(views.with_valid(emit("pad", views.window(source, sizes), _filler(source, mode, value)), valid))


def pack(input: Tensor) -> Tensor:
    """All the bytes, as one axis of UINT8."""
    return Tensor.of(emit("bitcast", views.flattened(emit("copy", read(input))), dtype="u8"))


def unpack(input: Tensor, dtype: DataType) -> Tensor:
    if tensor_argument(input).dtype is not DataType.UINT8 or input.dim != 1:
        raise bad_type(f"`unpack` takes one axis of UINT8, got {input}", "make it with `pypto.pack`")
    return _reinterpreted(input, dtype)


def _every(source: Value, period: int, phase: int) -> Value:
    *outer, last = views.extents(source)
    if not isinstance(last, int) or last % period:
        raise bad_value(f"the last axis must be a fixed multiple of {period}, got {source.type}", "take such a view")
    groups = views.reshaped(source, [*outer, last // period, period])
    return emit("copy", views.squeezed(views.narrowed(groups, len(outer) + 1, phase, 1), len(outer) + 1))


def gathermask(input: Tensor, pattern_mode: int) -> Tensor:
    """One element of every two (patterns 1 and 2) or every four (3 to 6) on the last axis, or all of them (7)."""
    if pattern_mode not in _GATHER_PATTERNS:
        raise bad_value(f"there is no pattern {pattern_mode}", "use one from 1 to 7")
    return Tensor.of(_every(read(input), *_GATHER_PATTERNS[pattern_mode]))


def interleave(input: Tensor, other: Tensor) -> tuple[Tensor, Tensor]:
    """Alternates the elements of the last axes, and gives the two halves of that."""
    rank = tensor_argument(input).dim
    pairs = views.joined([views.unsqueezed(each, rank) for each in alike(input, other)], rank)
    *outer, last = input.shape
    stream = views.reshaped(pairs, [*outer, 2 * last])
    first, second = (Tensor.of(emit("copy", views.narrowed(stream, rank - 1, start, last))) for start in (0, last))
    return first, second


def deinterleave(input: Tensor, other: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """The even and the odd elements of the last axis, which `other` continues."""
    stream = read(input) if other is None else views.joined(alike(input, other), input.dim - 1)
    return Tensor.of(_every(stream, 2, 0)), Tensor.of(_every(stream, 2, 1))
