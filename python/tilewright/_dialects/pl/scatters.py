"""Writing elements or rows by index and by mask pattern. Of two writes to one place, the later stays."""

from __future__ import annotations

from typing import Any

from tilewright._dialects.pl import memory, views
from tilewright._dialects.pl.context import require_core
from tilewright._dialects.pl.gathers import masked_columns
from tilewright._dialects.pl.values import Tensor, as_tensor, compute
from tilewright._errors import KernelError
from tilewright._staging import emit


def scatter(
    input: Tensor,
    dim: int | None = None,
    index: Tensor | None = None,
    src: Tensor | None = None,
    *,
    mask_pattern: int | None = None,
    dst: Tensor | None = None,
) -> Tensor:
    if mask_pattern is not None and dst is not None and index is None:
        result = compute("copy", dst)
        emit("copy", as_tensor(input), into=masked_columns(result, mask_pattern))
    elif mask_pattern is None and dim is not None and index is not None and src is not None:
        result = compute("copy", input)
        emit("scatter", src, index, axis=dim, into=result)
    else:
        raise KernelError(
            "these arguments are not one of the forms of `scatter`",
            "give `dim`, `index` and `src`; or `mask_pattern` and `dst`",
        )
    return result


def scatter_mask(dst: Tensor, src: Tensor, mask_pattern: int) -> Tensor:
    """Unlike the tensor form, the instruction zeroes the columns that it does not select."""
    require_core()
    emit("copy", 0, into=as_tensor(dst))
    emit("copy", as_tensor(src), into=masked_columns(dst, mask_pattern))
    return dst


def scatter_flat(dst: Tensor, src: Tensor, indexes: Tensor) -> Tensor:
    """`dst.flat[indexes] = src`."""
    require_core()
    flat = views.flattened(as_tensor(dst))
    values, places = views.with_rank(as_tensor(src), 2), views.with_rank(as_tensor(indexes), 2)
    with views.each_index(values.valid_shape[0]) as row:
        emit("scatter", views.band(values, 0, row, 1), views.band(places, 0, row, 1), into=flat)
    if not dst.is_global:
        # Flattening a slice of a tile copies it.
        emit("copy", flat.viewed("reshape", dst.shape), into=dst)
    return dst


def mscatter(src: Tensor, idx: Tensor, output_tensor: Tensor) -> Tensor:
    return scatter_flat(output_tensor, src, idx)


def scatter_update(input: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """Row `index[i]` of the input becomes row `i` of `src`. `dim`, which is -2, may come before them."""
    if args and not isinstance(args[0], Tensor):
        kwargs["dim"], args = args[0], args[1:]
    return _update_rows(as_tensor(input), *args, **kwargs)


def _update_rows(input: Tensor, index: Tensor, src: Tensor, dim: int = -2) -> Tensor:
    require_core()
    if dim != -2:
        raise KernelError(f"`scatter_update` works on rows, but `dim` is {dim}", "use `dim=-2`")
    table, rows, places = views.with_rank(input, 2), views.with_rank(as_tensor(src), 2), views.flattened(index)
    with views.each_index(rows.valid_shape[0]) as row:
        emit("copy", views.band(rows, 0, row, 1), into=views.band(table, 0, memory.read(places, [0, row]), 1))
    return input
