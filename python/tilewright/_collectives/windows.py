"""The memory through which the kernels of a process group's ranks reach each other."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any

from tilewright import _ranks
from tilewright._core import Rank
from tilewright._errors import KernelError

# Address space only: a page is committed when it is first touched.
_HEAP_BYTES = 32 << 30

_by_name: weakref.WeakValueDictionary[str, Windows] = weakref.WeakValueDictionary()


class Windows:
    """A world of its own, in which ranks have the group's numbers. It forms when a kernel first needs it.

    `key` is None for a group that spans hosts.
    """

    def __init__(self, key: str | None, me: int, size: int, barrier: Callable[[], None]) -> None:
        self.size = size
        self._barrier = barrier
        self._key = key
        self._me = me
        self._rank: Rank | None = None
        self._offsets: dict[tuple[object, int], int] = {}

    def publish(self, name: str) -> None:
        _by_name[name] = self

    @property
    def rank(self) -> Rank:
        if self._key is None:
            raise KernelError("kernels cannot reach the ranks of an hccl group on other hosts", "run them on one host")
        if self._rank is None:
            # The group notices a rank that has died, where joining would only run out of patience.
            self._barrier()
            self._rank = _ranks.join_by_key(f"{self._key}/windows", self._me, self.size, _HEAP_BYTES)
        return self._rank

    def memory(self, use: object, size: int) -> Any:
        """Bytes that start as zeros, and are the same for each request of that use and size. All ranks must ask."""
        if (use, size) not in self._offsets:
            self._offsets[use, size] = _ranks.allocate(self.rank, size)
        return self.rank.memory(self._me, self._offsets[use, size], size)

    def close(self) -> None:
        for name in [name for name, each in _by_name.items() if each is self]:
            del _by_name[name]
        if self._rank is not None:
            _ranks.leave(self._rank)


def windows_of(name: str) -> Windows:
    if name not in _by_name:
        raise KernelError(
            f"no process group has the name {name!r}",
            'pass the result of `group._get_backend(torch.device("npu")).get_hccl_comm_name(rank)`',
        )
    return _by_name[name]
