"""One mistake in a kernel, as users and tools receive it."""

from __future__ import annotations

import linecache
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from tilewright._errors import KernelError, render

Severity = Literal["error", "warning", "note"]

_SEVERITIES = ("error", "warning", "note")
_SUPPRESSION = re.compile(r"(?:#|//).*\btilewright:\s*ignore\[([^]]*)]")


@dataclass(frozen=True)
class Finding:
    """`str()` draws it with its source lines. Two are equal if they have the same kind, severity and lines."""

    __module__ = "tilewright"

    kind: str
    severity: Severity
    file: str
    line: int
    message: str = field(compare=False)
    hint: str = field(compare=False)
    related: tuple[tuple[str, int], ...]
    """The file and line of each other place that takes part."""
    text: str = field(compare=False, repr=False)

    def __str__(self) -> str:
        return self.text


def finding_from(error: KernelError, severity: Severity) -> Finding:
    parts = [render(error._location, f"{severity}[{error._kind}]", error.message)]
    parts += [render(location, "note", text) for location, text in error._notes]
    parts += [f"hint: {error.hint}"] * bool(error.hint)
    related = tuple((location.file, location.line) for location, _ in error._notes)
    file, line = error.file or "", error.line or 0
    return Finding(error._kind, severity, file, line, error.message, error.hint, related, "\n".join(parts))


def is_suppressed(finding: Finding) -> bool:
    """Whether any of its lines has a comment such as `# tilewright: ignore[race, alignment]`."""
    comments = (
        _SUPPRESSION.search(linecache.getline(*place)) for place in ((finding.file, finding.line), *finding.related)
    )
    return any(finding.kind in map(str.strip, comment[1].split(",")) for comment in comments if comment)


def in_order(findings: Iterable[Finding]) -> list[Finding]:
    """Without repeats, the gravest first. A finding hides a milder one at the same lines."""
    ordered = sorted(findings, key=lambda each: (_SEVERITIES.index(each.severity), each.file, each.line))
    gravest: dict[object, Finding] = {}
    for each in ordered:
        gravest.setdefault((each.kind, each.file, each.line, each.related), each)
    return list(gravest.values())
