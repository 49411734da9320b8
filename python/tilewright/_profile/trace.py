"""The Chrome trace format, which Perfetto opens. A core is a process there, and each of its pipes a thread."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator, Sequence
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


def _ids(track: int) -> tuple[int, int]:
    """A thread's number must be no other thread's or process's."""
    return 1 + track // len(spans.PIPES), 100_000 + track


def _texts(numbers: NDArray[Any], spell: Callable[[int], str]) -> NDArray[Any]:
    """Spells each distinct number once, which makes a trace several times quicker than `json` on each event does."""
    distinct, positions = numpy.unique(numbers, return_inverse=True)
    return numpy.array([spell(each) for each in distinct.tolist()], object)[positions]


def _microseconds(key: str, ns: NDArray[Any], tail: str) -> list[NDArray[Any]]:
    fractions = numpy.array([f".{each:03}{tail}" for each in range(1000)], object)
    return [_texts(ns // 1000, f',"{key}":{{}}'.format), fractions[ns % 1000]]


def _rows(columns: list[NDArray[Any]]) -> Iterator[str]:
    for first in range(0, len(columns[0]), _CHUNK):
        yield "".join(numpy.column_stack([column[first : first + _CHUNK] for column in columns]).ravel().tolist())


def _slices(unpacked: spans.Spans, sites: list[dict[str, Any]], offset_us: int) -> Iterator[str]:
    def fields(pair: int) -> str:
        track, site = divmod(pair, len(sites))
        (pid, tid), op = _ids(track), sites[site]
        name = f"{op['op']} {op['buffer']}".strip() + f" ({os.path.basename(op['file'])}:{op['line']})"
        return f',\n{{"ph":"X","pid":{pid},"tid":{tid},"name":{json.dumps(name)}'

    starts = _microseconds("ts", unpacked.start_ns + 1000 * offset_us, "")
    lengths = _microseconds("dur", unpacked.end_ns - unpacked.start_ns, "}")
    return _rows([_texts(unpacked.track * len(sites) + unpacked.site, fields), *starts, *lengths])


def _arrows(unpacked: spans.Spans, offset_us: int, first_id: int) -> Iterator[str]:
    """From the work behind a flag to the work that the flag held up. Each end lies inside its slice."""
    has_length = unpacked.end_ns > unpacked.start_ns
    is_held = unpacked.cause != numpy.arange(len(unpacked.cause))
    held = numpy.flatnonzero(is_held & has_length & has_length[unpacked.cause])
    held = held[numpy.argsort(unpacked.start_ns[held], kind="stable")[:MAX_ARROWS]]
    cause, ids = unpacked.cause[held], _texts(first_id + 1 + numpy.arange(len(held)), str)

    def end(phase: str, span: NDArray[Any], time_ns: NDArray[Any]) -> list[NDArray[Any]]:
        def fields(track: int) -> str:
            pid, tid = _ids(track)
            return f',\n{{{phase},"cat":"flag","name":"flag","pid":{pid},"tid":{tid},"id":'

        return [_texts(unpacked.track[span], fields), ids, *_microseconds("ts", time_ns + 1000 * offset_us, "}")]

    tail = end('"ph":"s"', cause, unpacked.end_ns[cause] - 1)
    return _rows([*tail, *end('"ph":"f","bp":"e"', held, unpacked.start_ns[held])])
