"""A launch's spans, packed as text. The report's script unpacks the same form.

It is base64 of zlib of five columns of little-endian int32: the track, the site, the ticks since the end of the span
before, the ticks that it lasts, and twice the distance to the span that it waited for, plus 1 on the critical path.
"""

from __future__ import annotations

import base64
import zlib
from typing import Any, NamedTuple

import numpy
from numpy.typing import NDArray

PIPES = ("s", "v", "m", "mte1", "mte2", "mte3", "fix")
GROUP_CORES = 3
# As `Span` in the core.
RECORD = numpy.dtype(
    [("start", "f8"), ("end", "f8"), ("track", "i4"), ("site", "i4"), ("cause", "i4"), ("is_critical", "i4")]
)
_MAX_TICKS = 2e9


class Spans(NamedTuple):
    track: NDArray[Any]
    site: NDArray[Any]
    start_ns: NDArray[Any]
    end_ns: NDArray[Any]
    cause: NDArray[Any]
    """The position of the span that each waited for, or its own."""


def pack(records: NDArray[Any]) -> dict[str, Any]:
    tick_ns = 1 + int(records["end"].max(initial=0) / _MAX_TICKS)
    start, end = (numpy.rint(records[name] / tick_ns) for name in ("start", "end"))
    distance = numpy.where(records["cause"] < 0, 0, records["cause"] - numpy.arange(len(records)))
    gap = start - numpy.concatenate([[0], end])[:-1]
    columns = [records["track"], records["site"], gap, end - start, 2 * distance + records["is_critical"]]
    data = zlib.compress(numpy.array(columns, "<i4").tobytes(), 1)
    return {"count": len(records), "tick_ns": tick_ns, "data": base64.b64encode(data).decode()}


def unpack(packed: dict[str, Any]) -> Spans:
    columns = numpy.frombuffer(zlib.decompress(base64.b64decode(packed["data"])), "<i4").reshape(5, -1)
    track, site, gap, length, link = columns.astype("i8")
    end = numpy.cumsum(gap + length)
    tick_ns = packed["tick_ns"]
    return Spans(track, site, (end - length) * tick_ns, end * tick_ns, numpy.arange(len(link)) + (link >> 1))


def kind_of(core: int) -> str:
    return "vector" if core % GROUP_CORES else "cube"


def core_name(core: int) -> str:
    group, within = divmod(core, GROUP_CORES)
    return f"vector {(GROUP_CORES - 1) * group + within - 1}" if within else f"cube {group}"
