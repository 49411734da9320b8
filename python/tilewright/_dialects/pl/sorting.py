"""Descending sorts of 8-byte records: a value, padded to four bytes, and then the bits of its index."""

from __future__ import annotations

from typing import Any

from tilewright._dialects.pl import views
from tilewright._dialects.pl.context import require_core
from tilewright._dialects.pl.enums import PadValue
from tilewright._dialects.pl.shapes import fillpad_expand
from tilewright._dialects.pl.values import Index, Tensor, as_tensor, compute
from tilewright._errors import KernelError
from tilewright._staging import emit

_RUN = 32
_RECORD_BYTES = 8


def _slots_per_record(tensor: Tensor) -> int:
    if as_tensor(tensor).ir_type.dtype not in ("f16", "f32"):
        raise KernelError(f"only FP16 and FP32 can be sorted, got {tensor!r}", "cast it first")
    return _RECORD_BYTES // tensor.dtype.get_byte()


def sort32(src: Tensor, idx: Tensor) -> Tensor:
    """Sorts each run of 32 in every row, and pairs each value with its entry of `idx`."""
    require_core()
    slots = _slots_per_record(src)
    *rows, columns = src.shape
    width = (columns + _RUN - 1) // _RUN * _RUN
    # The lowest value keeps a short last run's padding behind its elements.
    values = fillpad_expand(src, [*rows, width], PadValue.min)
    indices = fillpad_expand(as_tensor(idx).viewed("broadcast", src.shape), [*rows, width])
    records = views.allocate_like(src, [*rows, width * slots], fill=0)
    fields = (
        (values, views.every_nth_column(records, 0, slots)),
        (indices.viewed("bitcast", dtype="u32"), views.every_nth_column(records.viewed("bitcast", dtype="u32"), 1, 2)),
    )
    runs = [*rows, width // _RUN, _RUN]
    order = compute("argsort", values.viewed("reshape", runs), descending=1)
    for source, field in fields:
        emit("gather", source.viewed("reshape", runs), order, into=field.viewed("reshape", runs))
    *valid_rows, valid_columns = src.valid_shape
    return views.window(records, [0] * src.rank, [*rows, columns * slots], [*valid_rows, valid_columns * slots])


def mrgsort(
    src0: Tensor,
    src1: Tensor | None = None,
    src2: Tensor | None = None,
    src3: Tensor | None = None,
    tmp: Tensor | None = None,
    exhausted: bool = False,
    *,
    block_len: Index | None = None,
) -> Tensor:
    """Merges each four runs of `block_len` slots in one list, or else two to four whole lists."""
    require_core()
    lists = [as_tensor(each) for each in (src0, src1, src2, src3) if each is not None]
    if (block_len is None) == (len(lists) == 1):
        raise KernelError("`mrgsort` takes one list and `block_len`, or two to four lists", "choose one form")
    for each in lists:
        if views.differ(views.element_count(each.shape[:-1]), 1):
            raise KernelError(f"`mrgsort` merges within one row, got {each!r}", "loop over the rows")
    if block_len is None:
        joined = _joined(lists)
        return _sort_records(joined, joined.shape[-1])
    if views.differ(block_len % 64, 0) or views.differ(src0.shape[-1] % (4 * block_len or 1), 0):
        raise KernelError(
            f"{src0!r} cannot be merged in runs of {block_len}",
            "`block_len` must be a multiple of 64, and four times it must divide the row",
        )
    return _sort_records(views.snapshot(src0), 4 * block_len)


def _joined(lists: list[Tensor]) -> Tensor:
    rows = lists[0].shape[:-1]
    result = views.allocate_like(lists[0], [*rows, sum(each.shape[-1] for each in lists)], fill=0)
    end: Any = 0
    for each in lists:
        emit("copy", each, into=views.band(result, -1, end, each.shape[-1]))
        end += each.valid_shape[-1]
    return result.viewed("set_valid", rows, end)


def _sort_records(row: Tensor, group_slots: Index) -> Tensor:
    """A stable sort of each group, which for sorted runs is their merge."""
    groups = row.viewed("reshape", row.shape[-1] // group_slots, group_slots)
    order = compute("argsort", views.every_nth_column(groups, 0, _slots_per_record(row)), descending=1)
    merged = compute("gather", groups.viewed("bitcast", dtype="u64"), order)
    return merged.viewed("bitcast", dtype=row.ir_type.dtype).viewed("reshape", row.shape)
