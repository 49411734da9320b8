"""The rules by which the vendor's parser refuses a `@pl.function` as soon as it is decorated."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from tilewright._dialects.pl.errors import (
    InvalidOperationError,
    ParserSyntaxError,
    ParserTypeError,
    SSAViolationError,
)
from tilewright._staging import Function
from tilewright._staging.source import locate

_LOOPS_WITHOUT_JUMPS = ("parallel", "unroll", "split_aiv")


def check_syntax(function: Function, strict_ssa: bool) -> None:
    for parameter in function.node.args.args:
        if parameter.annotation is None and parameter.arg != "self":
            raise ParserTypeError(
                f"Parameter '{parameter.arg}' missing type annotation",
                "declare it as in `x: pl.Tensor[[64, 128], pl.FP32]`",
                locate(function.file, parameter),
            )
    _check_block(function.file, function.node.body, loop="")
    if strict_ssa:
        _check_single_assignment(function.file, function.node.body, {each.arg for each in function.node.args.args})


def called(node: ast.AST | None) -> str:
    """The name after the dot, if `node` is a call such as `pl.range(...)`."""
    return node.func.attr if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) else ""


def _blocks(statement: ast.stmt) -> Iterator[list[ast.stmt]]:
    if isinstance(statement, ast.For | ast.While | ast.If | ast.With):
        yield statement.body
        yield getattr(statement, "orelse", [])


def _check_block(file: str, block: list[ast.stmt], loop: str) -> None:
    for statement in block:
        if isinstance(statement, ast.Break | ast.Continue) and loop in _LOOPS_WITHOUT_JUMPS:
            raise InvalidOperationError(
                f"'{type(statement).__name__.lower()}' not supported in `pl.{loop}` loops",
                "use `pl.range`, or put the rest of the body under an `if`",
                locate(file, statement),
            )
        if isinstance(statement, ast.For):
            _check_loop(file, statement)
        is_loop = isinstance(statement, ast.For | ast.While)
        for inner in _blocks(statement):
            _check_block(file, inner, called(getattr(statement, "iter", None)) if is_loop else loop)


def _check_loop(file: str, loop: ast.For) -> None:
    kind = called(loop.iter)
    carries = any(each.arg == "init_values" for each in getattr(loop.iter, "keywords", ()))
    place = locate(file, loop.iter)
    if kind == "unroll" and carries:
        raise ParserSyntaxError("`pl.unroll` cannot have init_values", "use `pl.range`, or rebind a name", place)
    if kind == "while_" and not carries:
        raise ParserSyntaxError("`pl.while_` requires init_values", "add one, even if it is only a counter", place)
    if kind == "while_" and called(getattr(loop.body[0], "value", None)) != "cond":
        raise ParserSyntaxError("the first statement of a `pl.while_` must be `pl.cond`", "move it there", place)


def _check_single_assignment(file: str, block: list[ast.stmt], bound: set[str]) -> None:
    for statement in block:
        targets = statement.targets if isinstance(statement, ast.Assign) else []
        if isinstance(statement, ast.AnnAssign):
            targets = [statement.target]
        for target in targets:
            for node in ast.walk(target):
                if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) and node.id != "_":
                    if node.id in bound:
                        raise SSAViolationError(
                            f"Variable '{node.id}' is already defined",
                            "give the new value another name, or drop `strict_ssa`",
                            locate(file, node),
                        )
                    bound.add(node.id)
        for inner in _blocks(statement):
            _check_single_assignment(file, inner, set())
