"""Shows that a long launch is alive, and where it is."""

from __future__ import annotations

from rich.console import Console
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from tilewright._core import Location
from tilewright._notice import notice

# Off a terminal, a line is logged after this long, and again each time that the launch has run twice as long.
FIRST_LOG_SECONDS = 60.0


class Display:
    def __init__(self) -> None:
        console = Console(stderr=True)
        self._spinner = Spinner("dots")
        self._live = Live(self._spinner, console=console, auto_refresh=False, transient=True, redirect_stdout=False)
        self._next_log = FIRST_LOG_SECONDS

    def update(self, seconds: float, location: Location, finished_blocks: int, blocks: int) -> None:
        text = f"a kernel has run for {seconds:.0f} s and is at {location.file}:{location.line}"
        if blocks:
            text += f", with {finished_blocks} of {blocks} blocks done"
        if self._live.console.is_terminal:
            self._spinner.update(text=Text(text))
            self._live.start()
            self._live.refresh()
        elif seconds >= self._next_log:
            self._next_log *= 2
            notice(text)

    def close(self) -> None:
        self._live.stop()
