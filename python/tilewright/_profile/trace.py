"""The Chrome trace format, which Perfetto opens. A core is a process there, and each of its pipes a thread."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Sequence
from typing import Any, TextIO

import numpy
from numpy.typing import NDArray

from tilewright._profile import spans

MAX_ARROWS = 50_000
"""For each kernel. The earliest are kept."""
_CHUNK = 1 << 15
_KERNELS = 0
_GAP_US = 1


def write(kernels: Sequence[dict[str, Any]], file: TextIO) -> None:
    """The kernels follow each other in time, one launch of each."""
    other = {"version": 1, "times": "modelled, not measured on a device"}
    file.write(f'{{"displayTimeUnit":"ns","otherData":{json.dumps(other)},"traceEvents":[\n')
    file.write(json.dumps(_label("process_name", _KERNELS, 0, name="kernels (modelled time)")))
    tracks: set[int] = set()
    offset_us = 0
    for number, kernel in enumerate(kernels):
        name = kernel["name"] + (" (its start only)" if kernel["is_cut_short"] else "")
        whole = {"ph": "X", "pid": _KERNELS, "tid": 0, "name": name, "ts": offset_us, "dur": kernel["modelled_us"]}
        events = [{**whole, "args": {"chip": kernel["chip"], "arguments": kernel["arguments"]}}]
        if kernel["spans"] is not None:
            unpacked = spans.unpack(kernel["spans"])
            new_tracks = set(numpy.unique(unpacked.track).tolist()) - tracks
            tracks |= new_tracks
            events += (label for track in sorted(new_tracks) for label in _labels(track))
            file.writelines(_slices(unpacked, kernel["sites"], offset_us))
            file.writelines(_arrows(unpacked, offset_us, number * MAX_ARROWS))
        file.writelines(f",\n{json.dumps(event)}" for event in events)
        offset_us += int(kernel["modelled_us"]) + 1 + _GAP_US
    file.write("\n]}\n")


def _label(what: str, pid: int, tid: int, **args: object) -> dict[str, Any]:
    return {"ph": "M", "name": what, "pid": pid, "tid": tid, "args": args}


def _labels(track: int) -> list[dict[str, Any]]:
    core, pipe = divmod(track, len(spans.PIPES))
    pid, tid = _ids(track)
    return [
        _label("process_name", pid, tid, name=spans.core_name(core)),
        _label("process_sort_index", pid, tid, sort_index=pid),
        _label("thread_name", pid, tid, name=spans.PIPES[pipe].upper()),
    ]


def _ids(track: Any) -> tuple[Any, Any]:
    """A thread's number must be no other thread's or process's."""
    return 1 + track // len(spans.PIPES), 100_000 + track


def _rows(template: str, columns: list[NDArray[Any]]) -> Iterator[str]:
    """One call formats a whole chunk, which is several times quicker than `json` on each event."""
    for first in range(0, len(columns[0]), _CHUNK):
        table = numpy.empty((len(columns[0][first : first + _CHUNK]), len(columns)), object)
        for position, column in enumerate(columns):
            table[:, position] = column[first : first + _CHUNK]
        yield (template * len(table)) % tuple(table.ravel().tolist())


def _slices(unpacked: spans.Spans, sites: list[dict[str, Any]], offset_us: int) -> Iterator[str]:
    def fields(pair: int) -> str:
        track, site = divmod(pair, len(sites))
        (pid, tid), op = _ids(track), sites[site]
        name = f"{op['op']} {op['buffer']}".strip() + f" ({os.path.basename(op['file'])}:{op['line']})"
        return f'"pid":{pid},"tid":{tid},"name":{json.dumps(name)}'

    pairs, pair_of = numpy.unique(unpacked.track * len(sites) + unpacked.site, return_inverse=True)
    texts = numpy.array([fields(pair) for pair in pairs.tolist()], object)
    start_ns, length_ns = unpacked.start_ns + 1000 * offset_us, unpacked.end_ns - unpacked.start_ns
    columns = [texts[pair_of], *divmod(start_ns, 1000), *divmod(length_ns, 1000)]
    return _rows(',\n{"ph":"X",%s,"ts":%d.%03d,"dur":%d.%03d}', columns)


def _arrows(unpacked: spans.Spans, offset_us: int, first_id: int) -> Iterator[str]:
    """From the work behind a flag to the work that the flag held up. Each end lies inside its slice."""
    has_length = unpacked.end_ns > unpacked.start_ns
    is_held = unpacked.cause != numpy.arange(len(unpacked.cause))
    held = numpy.flatnonzero(is_held & has_length & has_length[unpacked.cause])
    held = held[numpy.argsort(unpacked.start_ns[held], kind="stable")[:MAX_ARROWS]]
    cause, ids = unpacked.cause[held], first_id + 1 + numpy.arange(len(held))
    columns = []
    for span, time_ns in ((cause, unpacked.end_ns[cause] - 1), (held, unpacked.start_ns[held])):
        columns += [ids, *_ids(unpacked.track[span]), *divmod(time_ns + 1000 * offset_us, 1000)]
    end = '"cat":"flag","name":"flag","id":%d,"pid":%d,"tid":%d,"ts":%d.%03d}'
    return _rows(f',\n{{"ph":"s",{end},\n{{"ph":"f","bp":"e",{end}', columns)
