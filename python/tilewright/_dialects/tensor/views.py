"""Short forms of the IR's view ops."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from tilewright._core import Value
from tilewright._dialects.tensor.compilation import bad_value, emit


def rank(view: Value) -> int:
    return len(view.type.shape)


def extents(view: Value) -> list[Any]:
    """An int for each static axis, and an IR value for each dynamic one."""
    return [emit("dim", view, axis=axis) if size is None else size for axis, size in enumerate(view.type.shape)]


def valid_extents(view: Value) -> list[Any]:
    return [emit("valid", view, axis=axis) for axis in range(rank(view))]


def replaced(items: Sequence[Any], axis: int, *new: Any) -> list[Any]:
    return [*items[:axis], *new, *items[axis + 1 :]]


def count(shape: Sequence[int | None]) -> int | None:
    """The number of elements, if the shape is static."""
    sizes = [size for size in shape if size is not None]
    return math.prod(sizes) if len(sizes) == len(shape) else None


def product(factors: Sequence[Any]) -> Any:
    result: Any = 1
    for factor in factors:
        result = result * factor if isinstance(result, int) and isinstance(factor, int) else emit("mul", result, factor)
    return result


def allocate(sizes: Sequence[Any], dtype: str) -> Value:
    return emit("alloc", list(sizes), dtype=dtype, space="tile")


def filled(sizes: Sequence[Any], dtype: str, filler: Any) -> Value:
    buffer = allocate(sizes, dtype)
    emit("copy", filler, into=buffer)
    return buffer


def counting(size: Any, dtype: str = "i32", start: Any = 0, step: Any = 1) -> Value:
    buffer = allocate([size], dtype)
    emit("iota", start, step, into=buffer)
    return buffer


def window(view: Value, sizes: Sequence[Any], offsets: Sequence[Any] = (), valid: Sequence[Any] = ()) -> Value:
    """A part of `view`. It may overhang, and is valid only where `view` is."""
    return emit("slice", view, list(offsets or [0] * len(sizes)), list(sizes), list(valid or sizes), bounds="clamp")


def narrowed(view: Value, axis: int, offset: Any, size: Any) -> Value:
    return window(view, replaced(extents(view), axis, size), replaced([0] * rank(view), axis, offset))


def with_valid(view: Value, valid: Sequence[Any]) -> Value:
    return emit("set_valid", view, list(valid))


def reshaped(view: Value, sizes: Sequence[Any]) -> Value:
    return emit("reshape", view, list(sizes))


def flattened(view: Value, first_axis: int = 0) -> Value:
    sizes = extents(view)
    return reshaped(view, [*sizes[:first_axis], product(sizes[first_axis:])])


def unsqueezed(view: Value, axis: int) -> Value:
    sizes = extents(view)
    return reshaped(view, [*sizes[:axis], 1, *sizes[axis:]])


def squeezed(view: Value, axis: int) -> Value:
    """Drops an axis of extent 1, unless it is the only one."""
    return reshaped(view, replaced(extents(view), axis) or [1])


def swapped(view: Value, first: int, second: int) -> Value:
    axes = list(range(rank(view)))
    axes[first], axes[second] = axes[second], axes[first]
    return emit("permute", view, axes=axes)


def along(vector: Value, axis: int, target_rank: int) -> Value:
    """A vector, laid along one axis so that it broadcasts over the others."""
    return reshaped(vector, replaced([1] * target_rank, axis, *extents(vector)))


def converted(view: Value, dtype: str, **attributes: Any) -> Value:
    return view if view.type.dtype == dtype else emit("cast", view, dtype=dtype, **attributes)


def joined(parts: Sequence[Value], axis: int) -> Value:
    shapes = [part.type.shape for part in parts]
    if len({(len(shape), *replaced(shape, axis)) for shape in shapes}) > 1:
        raise bad_value(f"tensors of shapes {shapes} cannot be joined on axis {axis}", "the other axes must agree")
    sizes = [extents(part)[axis] for part in parts]
    starts: list[Any] = [0]
    for size in sizes:
        starts.append(emit("add", starts[-1], size))
    result = allocate(replaced(extents(parts[0]), axis, starts[-1]), parts[0].type.dtype)
    for part, start, size in zip(parts, starts, sizes, strict=False):
        emit("pad", part, 0, into=narrowed(result, axis, start, size))
    return with_valid(result, replaced(valid_extents(parts[0]), axis, starts[-1]))
