"""Which rank a kernel launch belongs to."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tilewright._core import Rank

_of_thread: ContextVar[Rank | None] = ContextVar("rank", default=None)


def current() -> Rank | None:
    """The rank for which this thread launches kernels."""
    return _of_thread.get()


@contextmanager
def bound(rank: Rank) -> Iterator[None]:
    """Kernels that this thread launches within the block run as `rank`."""
    token = _of_thread.set(rank)
    try:
        yield
    finally:
        _of_thread.reset(token)
