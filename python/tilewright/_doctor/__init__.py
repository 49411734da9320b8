"""What works on this machine, and how to get the rest."""

import os
from pathlib import Path

from tilewright._doctor import card, host
from tilewright._doctor.result import Result

__all__ = ["Result", "examine"]


def examine() -> list[Result]:
    """Turns the drop-ins on in this process, to run a kernel in each dialect."""
    return [*host.examine(), *card.examine(Path("/"), os.environ)]
