"""One-line remarks to the user."""

import sys

_given: set[str] = set()


def notice(text: str) -> None:
    """Writes `text` to stderr, the first time that this process is asked to."""
    if text not in _given:
        _given.add(text)
        sys.stderr.write(f"tilewright: {text}\n")
