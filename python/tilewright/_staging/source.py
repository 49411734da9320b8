"""Finds a function's syntax tree, and the names that it can see."""

from __future__ import annotations

import ast
import contextlib
import functools
import inspect
import linecache
from collections import ChainMap
from collections.abc import Callable, Mapping
from typing import Any

from tilewright._core import Location
from tilewright._errors import KernelError


class Function:
    """A Python function as kernel source.

    `enclosing` adds names that only string annotations mention, which Python does not capture. With `frozen`,
    outer names keep the values that they have now; otherwise they are read at each evaluation.
    """

    def __init__(
        self, function: Callable[..., Any], enclosing: Mapping[str, Any] | None = None, frozen: bool = False
    ) -> None:
        if not inspect.isfunction(function):
            raise KernelError(f"a kernel must be a Python function, got {function!r}", "decorate a `def`")
        self.python = function
        self.name = function.__name__
        self.file = function.__code__.co_filename
        self._enclosing = dict(enclosing or {})
        # Taken now, because the file may be edited before the kernel is first called.
        self._lines = linecache.getlines(self.file, function.__globals__)
        self._frozen = dict(self._live_names()) if frozen else {}

    @functools.cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.python, follow_wrapped=False)

    @functools.cached_property
    def node(self) -> ast.FunctionDef:
        code = self.python.__code__
        found = _definitions("".join(self._lines)).get((code.co_firstlineno, code.co_name))
        if found is None:
            raise KernelError(
                f"the source of `{self.name}` cannot be found",
                "define kernels with `def` in a file or a notebook cell, and not in `python -c` or `exec`",
                Location(self.file, code.co_firstlineno),
            )
        return found

    @property
    def location(self) -> Location:
        return Location(self.file, self.node.lineno, self.node.col_offset)

    def parameter_location(self, name: str) -> Location:
        parameters = (node for node in ast.walk(self.node.args) if isinstance(node, ast.arg))
        return next((locate(self.file, node) for node in parameters if node.arg == name), self.location)

    def outer_names(self) -> Mapping[str, Any]:
        return ChainMap(self._frozen, self._live_names())

    def annotation(self, name: str) -> Any:
        """The annotation of a parameter, or of "return", evaluated if it is a string. None if there is none."""
        annotation = self.python.__annotations__.get(name)
        if not isinstance(annotation, str):
            return annotation
        try:
            return eval(annotation, dict(self.outer_names()))
        except Exception as error:
            raise KernelError(
                f"the annotation of `{name}` cannot be evaluated: {error}",
                "use names that are defined where the function is",
                self.parameter_location(name),
            ) from None

    def _live_names(self) -> ChainMap[str, Any]:
        captured = {}
        for name, cell in zip(self.python.__code__.co_freevars, self.python.__closure__ or (), strict=True):
            # A cell is empty until the enclosing function assigns it.
            with contextlib.suppress(ValueError):
                captured[name] = cell.cell_contents
        hidden = {name: value for name, value in self._enclosing.items() if name not in self.python.__globals__}
        return ChainMap(captured, self.python.__globals__, hidden)


@functools.lru_cache(maxsize=64)
def _definitions(source: str) -> dict[tuple[int, str], ast.FunctionDef]:
    """Each function by its first line, which is that of its first decorator, and its name."""
    found = {}
    pending: list[ast.AST] = [ast.parse(source)]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.FunctionDef):
            first_line = min((each.lineno for each in node.decorator_list), default=node.lineno)
            found[first_line, node.name] = node
        pending += (child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.expr))
    return found


def locate(file: str, node: ast.expr | ast.stmt | ast.arg) -> Location:
    one_line = node.end_lineno == node.lineno
    return Location(file, node.lineno, node.col_offset, (node.end_col_offset or 0) if one_line else 0)


def assigned_names(statements: list[ast.stmt]) -> list[str]:
    """The names that these statements may bind, in source order."""
    nodes = (node for statement in statements for node in ast.walk(statement))
    stored = (node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store))
    return list(dict.fromkeys(stored))
