"""Sorting. Results are in descending order, as records of a value and an index."""

from __future__ import annotations

import math
from typing import Any

from tilewright._core import Value, dtype_bytes
from tilewright._dialects.tilelang.buffers import Region, reshaped, window
from tilewright._dialects.tilelang.dtypes import per_block
from tilewright._dialects.tilelang.operands import vector
from tilewright._dialects.tilelang.scalars import Index, apply, index, round_up, smaller
from tilewright._staging import emit

_RUN = 32
# The hardware's own record is two 32-bit words: the value, in the low half if it is narrow, and the index.
_RECORD_BYTES = 8
_MINUS_INFINITY_BITS = -(1 << 23)


def sort(dst: Any, src: Any, actual_num: Any) -> None:
    """Here and in `topk`, the index is a number in the dtype of the values."""
    _write_sorted(vector(dst), vector(src), index(actual_num), None)


def topk(dst: Any, src: Any, K: Any, actual_num: Any) -> None:
    target = vector(dst)
    _write_sorted(target, vector(src), index(actual_num), round_up(index(K), per_block(target.dtype) // 2))


def _write_sorted(target: Region, source: Region, count: Index, wanted: Index | None) -> None:
    padded = smaller(round_up(count, _RUN) if wanted is None else source.count, source.count)
    values = source.dense(padded)
    tail = window(values, [count], [index(apply("max", padded - count, 0))])
    emit("copy", -math.inf, into=tail)
    kept = smaller(padded if wanted is None else smaller(wanted, padded), index(target.count // 2))
    order = window(emit("argsort", values, descending=1), [0], [kept])
    best = emit("gather", values, order)
    emit("copy", best, into=target.strided([kept], [2]))
    emit("cast", order, into=target.strided([kept], [2], 1), dtype=target.dtype)


def sort32(dst: Any, src0: Any, src1: Any) -> None:
    """Sorts each run of 32 values, with the 32-bit indices that `src1` gives them."""
    source = vector(src0)
    runs = index(source.count // _RUN)
    count = index(runs * _RUN)
    values, indices = source.dense(runs, _RUN), vector(src1).dense(runs, _RUN, dtype="u32")
    order = emit("argsort", values, descending=1)
    fields = [reshaped(emit("gather", each, order), [count]) for each in (values, indices)]
    for field, into in zip(fields, _fields(vector(dst), count), strict=True):
        emit("copy", field, into=into)


def merge_sort(dst: Any, src0: Any, src1: Any, src2: Any = None, src3: Any = None) -> None:
    """Merges sorted lists of records. Among equal values, an earlier list comes first."""
    target = vector(dst)
    sources = [vector(each) for each in (src0, src1, src2, src3) if each is not None]
    lengths = [index(each.count * dtype_bytes(each.dtype) // _RECORD_BYTES) for each in sources]
    total, start = index(sum(lengths)), index(0)
    # The lists are laid end to end in the destination and sorted there, so they are read first.
    lists = [emit("copy", each.dense(length, 2, dtype="u32")) for each, length in zip(sources, lengths, strict=True)]
    records = target.dense(total, 2, dtype="u32")
    for each, length in zip(lists, lengths, strict=True):
        emit("copy", each, into=window(records, [start, 0], [length, 2]))
        start = index(start + length)
    order = emit("argsort", _fields(target, total)[0], descending=1)
    emit("copy", emit("gather", records, reshaped(order, [total, 1]), axis=0), into=records)


def _fields(records: Region, count: Index) -> tuple[Value, Value]:
    values = records.strided([count], [_RECORD_BYTES // dtype_bytes(records.dtype)])
    return values, records.strided([count], [2], 1, "u32")


def init_sort_buf(buffer: Any, num: Any, rsv: Any) -> None:
    """Fills whole repeats of `num` words with records that sort last: minus infinity, and the index -1."""
    records, count = vector(buffer), index(index(num) // 64 * 32)
    for position, bits in enumerate((_MINUS_INFINITY_BITS, -1)):
        emit("copy", bits, into=records.strided([count], [2], position, "i32"))
