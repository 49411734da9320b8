"""Looking inside a kernel, as it runs and as it is compiled."""

from __future__ import annotations

from typing import Any

from tilewright._dialects.pl.errors import ParserError
from tilewright._dialects.pl.values import Tensor
from tilewright._staging import Staged, emit


def print_(*values: Any, sep: str = " ", end: str = "\n", flush: bool = False) -> None:
    """Python's `print` in a kernel. It prints each time the line runs, and of a tensor only the valid box."""
    pieces = ("%s" if isinstance(each, Staged) else str(each).replace("%", "%%") for each in values)
    text = sep.replace("%", "%%").join(pieces) + end.replace("%", "%%")
    emit("print", [each for each in values if isinstance(each, Staged)], format=text)


def static_print(*values: Any) -> None:
    print(*values)


def static_assert(condition: Any, msg: str = "") -> None:
    if isinstance(condition, Tensor) or not condition:
        raise ParserError(f"static assertion failed: {msg}".removesuffix(": "), "change the constants that it tests")
