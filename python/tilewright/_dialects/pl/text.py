"""Functions and programs from source text."""

from __future__ import annotations

import importlib
import itertools
import linecache
import os
import tokenize
from typing import Any

from tilewright._dialects.pl.functions import KernelFunction, Program
from tilewright._errors import also_caught_as, user_facing

_numbers = itertools.count(1)


@user_facing
def parse(code: str, filename: str = "<string>") -> Any:
    """Runs `code`, with `pl` already imported, and gives the one function or program that it defines."""
    # Each text gets a name of its own, under which errors find its lines.
    name = f"<kernel text {next(_numbers)}>" if filename == "<string>" else filename
    linecache.cache[name] = (len(code), None, code.splitlines(keepends=True), name)
    names: dict[str, Any] = {"__name__": "kernel_text", "pl": importlib.import_module("pypto.language")}
    exec(compile(code, name, "exec", dont_inherit=True), names)
    programs: list[Any] = [each for each in names.values() if isinstance(each, Program)]
    found = programs or [each for each in names.values() if isinstance(each, KernelFunction)]
    if len(found) != 1:
        raise also_caught_as(ValueError)(
            f"the text defines {len(found)} functions or programs", "define one `@pl.function` or one `@pl.program`"
        )
    return found[0]


@user_facing
def loads(filepath: str | os.PathLike[str]) -> Any:
    with tokenize.open(filepath) as file:
        return parse(file.read(), os.fspath(filepath))
