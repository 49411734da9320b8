"""Runs a kernel in each dialect, and says what works here and how to get the rest. A problem gives exit status 1."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from tilewright._cli import launch

if TYPE_CHECKING:
    from tilewright._doctor import Result

FORMAT_VERSION = 1
_COLOURS = {"ok": "green", "note": "yellow", "problem": "bold red"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the results as JSON")


def execute(parser: argparse.ArgumentParser, options: argparse.Namespace) -> int:
    import json
    from dataclasses import asdict

    launch.export_settings(parser, options)
    from tilewright._doctor import examine

    results = examine()
    if options.json:
        print(json.dumps({"version": FORMAT_VERSION, "checks": list(map(asdict, results))}, indent=2))
    else:
        _show(results)
    return int(any(result.status == "problem" for result in results))


def _show(results: list[Result]) -> None:
    from rich.console import Console
    from rich.text import Text

    console = Console(soft_wrap=True)
    width = max(len(result.name) for result in results)
    for result in results:
        status = (f"{result.status:8}", _COLOURS[result.status])
        console.print(Text.assemble(status, f"{result.name:{width}}  {result.detail}"))
        if result.remedy:
            console.print(Text(f"{'':{8 + width}}  remedy: {result.remedy}"))
