"""The outcome of one of the doctor's checks."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Result:
    name: str
    status: Literal["ok", "note", "problem"]
    """A note is something that only some users need."""
    detail: str
    remedy: str = ""
