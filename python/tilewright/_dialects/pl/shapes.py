"""Operations that change a shape, a layout or a valid box."""

from __future__ import annotations

import math
from typing import Any

from tilewright._core import dtype_bytes, dtype_kind
from tilewright._dialects.pl import views
from tilewright._dialects.pl.context import in_core, require_core
from tilewright._dialects.pl.enums import PadValue, TensorLayout
from tilewright._dialects.pl.memory import Extents
from tilewright._dialects.pl.packed import Fp4Tensor
from tilewright._dialects.pl.values import Index, Tensor, as_tensor, compute, ir_dtype, is_scalar
from tilewright._dialects.pypto_dtypes import DataType
from tilewright._errors import KernelError
from tilewright._staging import emit


def reshape(input: Tensor, shape: Extents) -> Tensor:
    return as_tensor(input).viewed("reshape", shape)


def view(
    tensor: Tensor,
    shape: Extents | None = None,
    valid_shape: Extents | None = None,
    *,
    layout: TensorLayout | None = None,
) -> Tensor:
    """The same memory under another shape. With the DN layout, its last two axes are column-major."""
    if layout is TensorLayout.DN:
        stored = tensor if shape is None else reshape(tensor, [*shape[:-2], shape[-1], shape[-2]])
        result = views.swapped(stored)
    else:
        views.require_row_major(layout or TensorLayout.ND)
        result = as_tensor(tensor) if shape is None else reshape(tensor, shape)
    return result.viewed("set_valid", valid_shape) if valid_shape else result


def reinterpret_view(data: Tensor, dtype: DataType, *, shape: Extents | None = None) -> Tensor:
    source = as_tensor(data) if shape is None else views.flattened(data)
    if dtype is DataType.FP4:
        result: Tensor = Fp4Tensor.over(source.viewed("bitcast", dtype="u8"))
    else:
        result = source.viewed("bitcast", dtype=ir_dtype(dtype))
    return result if shape is None else reshape(result, shape)


def transpose(input: Tensor, axis1: int, axis2: int, tmp_tile: Tensor | None = None) -> Tensor:
    result = views.swapped(input, axis1, axis2)
    return views.snapshot(result) if in_core() else result


def transpose_view(tile: Tensor) -> Tensor:
    return views.swapped(tile)


def concat(src0: Tensor, src1: Tensor) -> Tensor:
    require_core()
    *rows, left = as_tensor(src0).shape
    *other_rows, right = as_tensor(src1).shape
    if len(rows) != len(other_rows) or any(map(views.differ, rows, other_rows)):
        raise KernelError(f"{src0!r} and {src1!r} cannot be joined by columns", "give them the same number of rows")
    result = views.allocate_like(src0, [*rows, left + right], fill=0)
    emit("copy", src0, into=views.band(result, -1, 0, left))
    emit("copy", src1, into=views.band(result, -1, left, right))
    return result


def set_validshape(input: Tensor, valid_rows: Index, valid_cols: Index) -> Tensor:
    return input.viewed("set_valid", views.per_axis(input, [valid_rows, valid_cols], "the valid shape"))


def fillpad(value: Tensor, pad_value: Any = PadValue.zero) -> Tensor:
    return compute("pad", value, _filler(as_tensor(value), pad_value))


def fillpad_inplace(tile: Tensor, pad_value: Any = PadValue.zero) -> Tensor:
    result = views.whole(as_tensor(tile))
    emit("copy", fillpad(tile, pad_value), into=result)
    return result


def fillpad_expand(value: Tensor, shape: Extents, pad_value: Any = PadValue.zero) -> Tensor:
    require_core()
    result = views.allocate_like(as_tensor(value), shape, fill=_filler(value, pad_value))
    emit("copy", value, into=views.corner(result, value.shape))
    return result


def _filler(tensor: Tensor, pad_value: Any) -> float:
    if is_scalar(pad_value):
        pad_value = {0: PadValue.zero, math.inf: PadValue.max, -math.inf: PadValue.min}.get(pad_value, pad_value)
    dtype = tensor.ir_type.dtype
    span = 1 << 8 * dtype_bytes(dtype)
    ranges = {"float": (-math.inf, math.inf), "signed": (-span // 2, span // 2 - 1)}
    lowest, highest = ranges.get(dtype_kind(dtype), (0, span - 1))
    fillers = {PadValue.zero: 0, PadValue.min: lowest, PadValue.max: highest}
    if pad_value not in fillers:
        raise KernelError(f"{pad_value!r} cannot fill padding", "use `pl.PadValue.zero`, `min` or `max`")
    return fillers[pad_value]


def expand_clone(src: Tensor, target: Tensor) -> Tensor:
    """Repeats the axes of `src` that have extent 1, writing `target`."""
    require_core()
    emit("copy", as_tensor(src), into=as_tensor(target))
    return target
