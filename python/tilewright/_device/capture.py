"""Graph capture. As on the chip, work issued during a capture does not run; each replay runs it."""

from collections.abc import Callable


class Recorder:
    """The work of one graph, in order."""

    def __init__(self) -> None:
        self._steps: list[Callable[[], object]] = []

    def record(self, replay: Callable[[], object]) -> None:
        """Adds a step. `replay` must keep the memory that it uses alive."""
        self._steps.append(replay)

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
    if _active is None:
        raise RuntimeError("no graph is being captured")
    _active = None
