"""Starting and ending the ranks of a world, as processes or as threads."""

from __future__ import annotations

import os
import sys
import threading
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from types import FrameType
from typing import TypeVar

from tilewright import _settings
from tilewright._core import Rank
from tilewright._errors import KernelError
from tilewright._ranks.binding import bound

_T = TypeVar("_T")

_present: set[Rank] = set()


def join(label: str, rank: int, ranks: int, heap_bytes: int) -> Rank:
    """Makes this process one rank of a world, once all have arrived. End its part with `leave`.

    Processes meet if they have the same parent and give the same label, which is never resolved or dialled.
    """
    return join_by_key(f"{family()}/{label!a}", rank, ranks, heap_bytes)


def family() -> str:
    """What the children of one process have in common, on any host."""
    return f"{host()}/{os.getppid()}"


def host() -> str:
    """What processes that can share a heap have in common."""
    # Containers can share a network and have the same process numbers, or the reverse.
    namespaces = [os.stat(f"/proc/self/ns/{kind}").st_ino for kind in ("pid", "net")]
    return f"{Path('/proc/sys/kernel/random/boot_id').read_text().strip()}/{namespaces}/{os.getuid()}"


def join_by_key(key: str, rank: int, ranks: int, heap_bytes: int, ranks_here: int | None = None) -> Rank:
    """As `join`, for processes of one host that have agreed on a key which no other job has.

    The rank leaves when this process ends, or fails if an exception ends it.
    """
    import multiprocessing.util

    member = Rank.join(key, rank, ranks, heap_bytes, _settings.current().join_timeout, ranks_here)
    _present.add(member)
    # Unlike `atexit`, this also runs in the children of `multiprocessing`.
    multiprocessing.util.Finalize(None, _depart_at_exit, args=(_bootstrap_frame(),), exitpriority=0)
    return member


def leave(rank: Rank) -> None:
    """Ends the part of a rank that `join` gave. Its heap goes with the last array over it."""
    _present.discard(rank)
    rank.leave()


def _bootstrap_frame() -> FrameType | None:
    """Where `multiprocessing` keeps a child's exit status. From Python 3.13 the exception is gone by the exit."""
    frames = (frame for frame, _ in traceback.walk_stack(None))
    return next(
        (
            each
            for each in frames
            if each.f_globals.get("__name__") == "multiprocessing.process" and each.f_code.co_name == "_bootstrap"
        ),
        None,
    )


def _depart_at_exit(bootstrap: FrameType | None) -> None:
    status = bootstrap.f_locals.get("exitcode") if bootstrap else None
    error = sys.exc_info()[1] or getattr(sys, "last_value", None) or SystemExit(status)
    while _present:
        if isinstance(error, SystemExit) and not error.code:
            _present.pop().leave()
        else:
            _present.pop().fail(_summary(error))


def _summary(error: BaseException) -> str:
    if isinstance(error, SystemExit):
        return _summary(error.__context__) if error.__context__ else f"it exited with {error.code!a}"
    text = error.message if isinstance(error, KernelError) else f"{type(error).__name__}: {error}".removesuffix(": ")
    return text.encode(errors="replace").decode()


def allocate(rank: Rank, size: int) -> int:
    """The offset of `size` zero bytes in every heap. All ranks call it together, and must ask for the same."""
    rank.barrier(f"the allocation of {size} bytes")
    return rank.allocate(size)


def free(rank: Rank, offset: int) -> None:
    """Releases what `allocate` gave, once no rank is using it. All ranks call it together."""
    rank.barrier(f"the release of the allocation at offset {offset}")
    rank.free(offset)


def run_threads(ranks: Sequence[Rank], work: Callable[[Rank], _T]) -> list[_T]:
    """Calls `work` for each rank of `Rank.create` at once, on a thread bound to it, and gives the results.

    Raises the first failure. The ranks stay in the world, and so can be run again, unless one failed.
    """
    results: dict[int, _T] = {}
    errors: list[BaseException] = []

    def serve(rank: Rank) -> None:
        try:
            with bound(rank):
                results[rank.index] = work(rank)
            # A rank that merely returned would count as being in host code, and hide its peers' deadlock.
            rank.barrier("the end of its work")
        except BaseException as error:
            errors.append(error)
            rank.fail(_summary(error))

    threads = [threading.Thread(target=serve, args=(rank,), name=f"rank {rank.index}", daemon=True) for rank in ranks]
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    except BaseException as error:
        for rank in ranks:
            rank.fail(_summary(error))
        raise
    if errors:
        raise errors[0]
    return [results[rank.index] for rank in ranks]
