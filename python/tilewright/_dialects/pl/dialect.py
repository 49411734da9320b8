"""The rules that the evaluator asks of the dialect."""

from __future__ import annotations

import ast
import functools
import inspect
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from types import MappingProxyType
from typing import Any

from tilewright._core import Location, Value
from tilewright._dialects.pl import annotations as declared
from tilewright._dialects.pl import shapes, subscripts, views
from tilewright._dialects.pl.casts import const
from tilewright._dialects.pl.context import context, in_core
from tilewright._dialects.pl.declarations import Declaration
from tilewright._dialects.pl.early_returns import with_one_return
from tilewright._dialects.pl.loops import carriable
from tilewright._dialects.pl.pipes import UntypedPop
from tilewright._dialects.pl.printing import print_
from tilewright._dialects.pl.values import OptionalTaskId, Scalar, TaskId, Tensor, is_scalar
from tilewright._dialects.pl.vendor_rules import VendorRules
from tilewright._dialects.pypto_dtypes import DataType
from tilewright._staging import Dialect, builder, current_evaluator, emit

subscripts.attach()

# What these give lies in their operand's bytes on the chip, though it may be a copy here.
_VIEWS = (shapes.reshape, shapes.reinterpret_view, shapes.fillpad_inplace)


def _over_arguments(pick: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    return lambda *items: functools.reduce(pick, items[0] if len(items) == 1 else items)


class _Callees:
    """`self` outside a method. PyPTO makes a `@pl.jit` function a method, in one class with those that it calls."""

    def __getattr__(self, name: str) -> Any:
        evaluator = current_evaluator()
        if not isinstance(evaluator.frame.outer.get(name), Declaration):
            raise AttributeError(name)
        return evaluator.load_outer(name)


class PlDialect(Dialect):
    builtins = MappingProxyType(
        {
            "print": print_,
            "min": _over_arguments(views.smaller),
            "max": _over_arguments(views.larger),
            "self": _Callees(),
        }
    )

    def __init__(self, outputs: Collection[str], rules: VendorRules | None = None) -> None:
        self.rules = rules or VendorRules()
        self._outputs = outputs
        self._gave_view = False
        # Where the entry first gives the name of an output to another tensor.
        self.rebound_outputs: dict[str, Location] = {}

    def scalar(self, ir: Value) -> Scalar:
        return Scalar(ir)

    def body_of(self, function: ast.FunctionDef) -> list[ast.stmt]:
        return with_one_return(function) if in_core() else function.body

    def call(self, callee: Callable[..., Any], args: list[Any], kwargs: dict[str, Any]) -> Any:
        self._gave_view = inspect.unwrap(callee) in _VIEWS if inspect.isfunction(callee) else False
        return self.rules.call(callee, args, kwargs)

    def assign(self, name: str, value: Any, previous: Any, annotation: ast.expr | None) -> Any:
        value = carriable(value)
        if value is None and getattr(_declared(annotation), "dtype", None) is DataType.TASK_ID:
            return TaskId.new()
        if is_scalar(value):
            return conform_scalar(value, _declared(annotation))
        if isinstance(value, UntypedPop):
            tile = _declared(annotation)
            value = value.typed(getattr(tile, "shape", None), getattr(tile, "dtype", None))
        is_new_tile = isinstance(value, Tensor) and not value.is_global and not self._gave_view
        if is_new_tile and (memref := _memref_in(annotation)):
            emit("place", value, memref.slot, memref.offset, name=memref.allocation)
        if isinstance(value, Tensor) and value.is_tile and annotation and "TileView" in ast.unparse(annotation):
            valid_shape = getattr(_declared(annotation), "valid_shape", ())
            return (
                value.viewed("set_valid", views.per_axis(value, valid_shape, "valid_shape")) if valid_shape else value
            )
        if name in self._outputs and context().call_depth == 1 and isinstance(value, Tensor):
            replaced = not value.is_global if previous is None else not value.same_as(previous)
            if replaced:
                self.rebound_outputs.setdefault(name, builder().location)
        return value

    def mergeable(self, values: list[Any], in_loop: bool) -> list[Any]:
        """Among task ids, None stands for no task."""
        others = [each for each in values if each is not None]
        if not all(isinstance(each, TaskId) for each in others):
            if any(isinstance(each, OptionalTaskId) for each in others):
                raise OptionalTaskId.refusal()
            return values
        is_optional = len(others) < len(values) or any(isinstance(each, OptionalTaskId) for each in others)
        if not is_optional or not (others or in_loop):
            return values
        return [OptionalTaskId((TaskId.new() if each is None else each).ir) for each in values]

    def branch(self) -> AbstractContextManager[object]:
        return context().changed(yielded=None)


def _declared(annotation: ast.expr | None) -> declared.Annotation | None:
    return None if annotation is None else declared.instance_of(current_evaluator().evaluate(annotation))


def _memref_in(annotation: ast.expr | None) -> declared.MemRef | None:
    """The `MemRef` after a tile type's shape and dtype. The rest of the type is not evaluated."""
    if not (isinstance(annotation, ast.Subscript) and isinstance(annotation.slice, ast.Tuple)):
        return None
    for detail in annotation.slice.elts[2:]:
        whole = detail.value if isinstance(detail, ast.Subscript) else detail
        if isinstance(whole, ast.Name) or (isinstance(whole, ast.Call) and ast.unparse(whole.func).endswith("MemRef")):
            found = current_evaluator().evaluate(detail)
            if isinstance(found, declared.MemRef):
                return found
    return None


def conform_scalar(value: Any, annotation: declared.Annotation | None) -> Any:
    return const(value, annotation.dtype) if isinstance(annotation, declared.Scalar) and annotation.dtype else value
