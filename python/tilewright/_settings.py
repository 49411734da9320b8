"""How kernels run. Settings travel in the environment, which is how they reach child processes."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

THREADS_VARIABLE = "TILEWRIGHT_THREADS"
POISON_VARIABLE = "TILEWRIGHT_POISON"
ISA_VARIABLE = "TILEWRIGHT_ISA"
JOIN_TIMEOUT_VARIABLE = "TILEWRIGHT_JOIN_TIMEOUT"
MAX_THREADS = 1024


@dataclass(frozen=True, slots=True)
class Settings:
    threads: int
    """Host threads that run a kernel."""
    poison: bool
    """Whether fresh memory and padding are filled with NaN."""
    isa: str
    """The instruction set of the kernels; empty for the best that the CPU has."""
    join_timeout: int
    """Seconds that ranks wait for the next one to arrive."""


_current: Settings | None = None


def current() -> Settings:
    """The settings in force. The environment is read on the first call."""
    global _current
    if _current is None:
        _current = from_environment()
    return _current


@contextmanager
def override(**changes: Any) -> Iterator[Settings]:
    """Changes some settings, for every thread of this process, until the block ends."""
    global _current
    previous = current()
    _current = replace(previous, **changes)
    try:
        yield _current
    finally:
        _current = previous


def from_environment() -> Settings:
    """The settings that the environment asks for now. A bad value raises `ValueError`."""
    threads = os.environ.get(THREADS_VARIABLE)
    poison = os.environ.get(POISON_VARIABLE) or "0"
    if poison not in ("0", "1"):
        raise ValueError(f"{POISON_VARIABLE} must be 0 or 1, not {poison!r}")
    join_timeout = os.environ.get(JOIN_TIMEOUT_VARIABLE) or "60"
    if not (join_timeout.isdecimal() and 1 <= int(join_timeout) <= 86400):
        raise ValueError(f"{JOIN_TIMEOUT_VARIABLE} must be a number of seconds from 1 to 86400, not {join_timeout!r}")
    return Settings(
        threads=parse_threads(threads, THREADS_VARIABLE) if threads else len(os.sched_getaffinity(0)),
        poison=poison == "1",
        isa=os.environ.get(ISA_VARIABLE, ""),
        join_timeout=int(join_timeout),
    )


def parse_threads(text: str, source: str) -> int:
    """Reads a thread count. `source` names the option or variable in the error."""
    if not (text.isdecimal() and 1 <= int(text) <= MAX_THREADS):
        raise ValueError(f"{source} must be a whole number from 1 to {MAX_THREADS}, not {text!r}")
    return int(text)
