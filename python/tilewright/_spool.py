"""How results reach a verb from every process of its script: as lines of JSON, in a file for each process."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any


def append(directory: str, record: dict[str, Any]) -> None:
    """Writes at once, since a forked worker ends without running exit handlers."""
    with open(Path(directory, f"{os.getpid()}.jsonl"), "ab") as file:
        file.write(json.dumps(record).encode() + b"\n")


def read(directory: Path) -> Iterator[dict[str, Any]]:
    for path in sorted(directory.glob("*.jsonl")):
        # A process that was killed may have left half a line.
        yield from map(json.loads, path.read_bytes().split(b"\n")[:-1])
