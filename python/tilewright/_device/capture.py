"""Graph capture: while it is on, device work is recorded so that it can run again on the same memory."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import torch


class Recorder:
    """The work of one graph, in order."""

    def __init__(self) -> None:
        self._steps: list[Callable[[], object]] = []
        self._before: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}

    def record(self, replay: Callable[[], object]) -> None:
        """Adds a step that the caller also runs now. `replay` must keep the memory that it uses alive."""
        self._steps.append(replay)

    def preserve(self, tensor: torch.Tensor) -> None:
        """Names a tensor that the next step writes.

        On the chip a capture runs nothing. Here it runs everything, to learn the results' shapes, and then
        puts back what it overwrote.
        """
        from tilewright._device.internals import storage_on_host

        memory = storage_on_host(tensor.untyped_storage())
        if memory.data_ptr() not in self._before:
            self._before[memory.data_ptr()] = (memory, memory.clone())

    def restore(self) -> None:
        while self._before:
            memory, contents = self._before.popitem()[1]
            memory.copy_(contents)

    def replay(self) -> None:
        for step in self._steps:
            step()


_active: Recorder | None = None


def active() -> Recorder | None:
    """The recorder of the capture in progress."""
    return _active


def begin() -> Recorder:
    global _active
    if _active is not None:
        raise RuntimeError("a graph is already being captured; end that capture before starting another")
    _active = Recorder()
    return _active


def end() -> None:
    global _active
    recorder, _active = _active, None
    if recorder is None:
        raise RuntimeError("no graph is being captured")
    recorder.restore()
