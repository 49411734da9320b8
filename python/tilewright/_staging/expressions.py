"""Evaluates expressions. Operators and calls are Python's own, so staged objects decide what they mean."""

from __future__ import annotations

import ast
import functools
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from types import ModuleType
from typing import Any

from tilewright._core import Location, Value
from tilewright._errors import KernelError, also_caught_as, did_you_mean
from tilewright._staging.building import at, builder, emit
from tilewright._staging.dialect import Dialect
from tilewright._staging.equal_lists import EqualLists
from tilewright._staging.frame import Frame
from tilewright._staging.merge_point import MergePoint, resolve
from tilewright._staging.snapshot import Snapshot
from tilewright._staging.source import locate, mentioned_names
from tilewright._staging.text import Label, derived, refusal
from tilewright._staging.values import UNBOUND, Scalar, Staged, truth_of

# Each operator's name in the `operator` module. An `i` before it gives the in-place form.
BINARY_OPERATORS: dict[type[ast.operator], str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.MatMult: "matmul",
    ast.Div: "truediv",
    ast.FloorDiv: "floordiv",
    ast.Mod: "mod",
    ast.Pow: "pow",
    ast.LShift: "lshift",
    ast.RShift: "rshift",
    ast.BitAnd: "and",
    ast.BitOr: "or",
    ast.BitXor: "xor",
}
_UNARY_OPERATORS: dict[type[ast.unaryop], Callable[[Any], Any]] = {
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Invert: operator.invert,
}
_COMPARISONS: dict[type[ast.cmpop], Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Is: lambda left, right: _is(left, right),
    ast.IsNot: lambda left, right: not _is(left, right),
    ast.In: lambda item, container: _contains(container, item),
    ast.NotIn: lambda item, container: not _contains(container, item),
}
_STRING_CONVERSIONS: dict[int, Callable[[Any], str]] = {ord("s"): str, ord("r"): repr, ord("a"): ascii}


class Expressions(ABC):
    """The expression half of the evaluator. The method `_on_Name` handles `ast.Name`, and so on."""

    dialect: Dialect
    frame: Frame
    equal_lists: EqualLists
    # Watches the outer names that the kernel reads, for whoever caches it.
    _reads: Snapshot | None = None
    # Where the innermost run-time loop or branch starts, and the objects that are older than it.
    _region: tuple[Location, Snapshot] | None = None

    @abstractmethod
    def assign(self, target: ast.expr, value: Any, annotation: ast.expr | None = None) -> None: ...

    @abstractmethod
    def unrolled(self, iterable: Iterable[Any], is_regular: bool = True) -> Iterator[Any]: ...

    @abstractmethod
    def invoke(self, callee: Any, args: list[Any], kwargs: dict[str, Any]) -> Any: ...

    def evaluate(self, node: ast.expr | ast.stmt) -> Any:
        handler = getattr(self, "_on_" + type(node).__name__, None)
        if handler is None:
            self.stamp(node)
            raise KernelError(
                f"`{type(node).__name__}` syntax is not supported in a kernel",
                "do this in ordinary Python outside the kernel, and pass the result in",
            )
        return handler(node)

    def stamp(self, node: ast.expr | ast.stmt) -> None:
        """Makes `node` the location of the ops and errors that follow."""
        builder().location = locate(self.frame.file, node)

    def condition(self, node: ast.expr) -> bool | Value:
        value = self._on_BoolOp(node, for_truth=True) if isinstance(node, ast.BoolOp) else self.evaluate(node)
        self.stamp(node)
        return truth_of(value)

    @contextmanager
    def _guarding(self, start: ast.expr | ast.stmt, code: Sequence[ast.AST]) -> Iterator[None]:
        """Surrounds code that is evaluated once but runs any number of times, and so must change no Python object."""
        self._check_objects()
        snapshot = Snapshot()
        for name, value in self.frame.objects(mentioned_names(code)):
            snapshot.watch_object(name, value)
        outer, self._region = self._region, (locate(self.frame.file, start), snapshot)
        try:
            yield
            self._check_objects(quickly=False)
        finally:
            self._region = outer

    def _check_objects(self, quickly: bool = True) -> None:
        if self._region is not None and (name := self._region[1].changed(quickly)):
            start = self._region[0]
            raise changed_in_region(name, builder().location if quickly else start, start)
        self.equal_lists.check()

    def _snapshots(self) -> list[Snapshot]:
        return [each for each in (self._reads, self._region and self._region[1]) if each is not None]

    def _watch_attribute(self, owner: object, name: str) -> None:
        if isinstance(owner, ModuleType):
            for snapshot in self._snapshots():
                snapshot.watch_attribute(owner, name)

    def _on_Constant(self, node: ast.Constant) -> Any:
        return node.value

    def _on_Name(self, node: ast.Name) -> Any:
        self.stamp(node)
        held = self.frame.load_local(node.id)
        return self.load_outer(node.id) if held is UNBOUND else held

    def load_outer(self, name: str) -> Any:
        """The value of a name from outside the function. The kernel is compiled again if that changes."""
        value, function = self.frame.load_outer(name, self.dialect.builtins), self.frame.function
        if function is not None and name in self.frame.outer:
            for snapshot in self._snapshots():
                if function.is_frozen:
                    snapshot.watch_object(name, value)
                else:
                    snapshot.watch_variable(function.python, name)
        return value

    def _on_NamedExpr(self, node: ast.NamedExpr) -> Any:
        value = self.evaluate(node.value)
        self.assign(node.target, value)
        return value

    def _on_Attribute(self, node: ast.Attribute) -> Any:
        owner = self.evaluate(node.value)
        self.stamp(node)
        self._watch_attribute(owner, node.attr)
        try:
            return getattr(owner, node.attr)
        except KernelError:
            raise
        except AttributeError as error:
            if error.name != node.attr:
                raise
            kind = "a name" if isinstance(owner, ModuleType) else "an attribute"
            raise also_caught_as(AttributeError)(
                f"`{node.attr}` is not {kind} of `{ast.unparse(node.value)}`",
                did_you_mean(node.attr, dir(owner)) or "check the spelling; if it is right, it is not implemented",
            ) from None

    def _on_Subscript(self, node: ast.Subscript) -> Any:
        owner, index = self.evaluate(node.value), self.evaluate(node.slice)
        self.stamp(node)
        return owner[index]

    def _on_Slice(self, node: ast.Slice) -> slice:
        return slice(*(part and self.evaluate(part) for part in (node.lower, node.upper, node.step)))

    def _on_Call(self, node: ast.Call) -> Any:
        callee = self.evaluate(node.func)
        if callee is not None and callee is self.dialect.conditional and len(node.args) == 3:
            return self._on_IfExp(ast.copy_location(ast.IfExp(*node.args), node))
        args = self._items(node.args)
        kwargs = self._entries((keyword.arg, keyword.value) for keyword in node.keywords)
        self.stamp(node)
        return self.invoke(callee, args, kwargs)

    def _on_BinOp(self, node: ast.BinOp) -> Any:
        left, right = self.evaluate(node.left), self.evaluate(node.right)
        self.stamp(node)
        return derived(getattr(operator, f"__{BINARY_OPERATORS[type(node.op)]}__")(left, right), (left, right))

    def _on_UnaryOp(self, node: ast.UnaryOp) -> Any:
        if not isinstance(node.op, ast.Not):
            operand = self.evaluate(node.operand)
            self.stamp(node)
            return _UNARY_OPERATORS[type(node.op)](operand)
        truth = self.condition(node.operand)
        self.stamp(node)
        return not truth if isinstance(truth, bool) else self.dialect.scalar(emit("not", truth))

    def _on_Compare(self, node: ast.Compare) -> Any:
        return self._compare(node, self.evaluate(node.left), 0)

    def _compare(self, node: ast.Compare, left: Any, position: int) -> Any:
        right = self.evaluate(node.comparators[position])
        self.stamp(node)
        result, rest = _COMPARISONS[type(node.ops[position])](left, right), node.comparators[position + 1 :]
        if not rest:
            return result
        return self._short_circuit(node, result, False, rest, lambda: self._compare(node, right, position + 1))

    def _on_BoolOp(self, node: ast.BoolOp, for_truth: bool = False) -> Any:
        evaluate = self._truth_value if for_truth else self.evaluate
        result = evaluate(node.values[0])
        for operand in node.values[1:]:
            second = functools.partial(evaluate, operand)
            result = self._short_circuit(node, result, isinstance(node.op, ast.Or), [operand], second)
        return result

    def _short_circuit(
        self, node: ast.expr, first: Any, is_or: bool, code: list[ast.expr], second: Callable[[], Any]
    ) -> Any:
        """`first or second()`, or else `first and second()`. `code` is what `second` evaluates."""
        self.stamp(node)
        truth = truth_of(first)
        if isinstance(truth, bool):
            return first if truth is is_or else second()
        if not all(map(_cannot_fail, code)):
            arms = (lambda: first, second) if is_or else (second, lambda: first)
            return self._choose(node, truth, code, *arms)
        other = second()
        self.stamp(node)
        if _is_bool(first) and _is_bool(other):
            return first.with_ir(emit("or" if is_or else "and", truth, other))
        return self._select(node, truth, *((first, other) if is_or else (other, first)))

    def _truth_value(self, node: ast.expr) -> Any:
        """Not the dialect's scalar, which may make an integer of a bool."""
        truth = self.condition(node)
        return truth if isinstance(truth, bool) else Scalar(truth)

    def _on_IfExp(self, node: ast.IfExp) -> Any:
        truth, arms = self.condition(node.test), [node.body, node.orelse]
        if isinstance(truth, bool):
            return self.evaluate(node.body if truth else node.orelse)
        if all(map(_cannot_fail, arms)):
            return self._select(node, truth, *map(self.evaluate, arms))
        return self._choose(node, truth, arms, *(functools.partial(self.evaluate, arm) for arm in arms))

    def _select(self, node: ast.expr, condition: Value, first: Any, second: Any) -> Any:
        self.stamp(node)
        both = first, second
        is_scalar = all(isinstance(each, Scalar | int | float) for each in both)
        # An op would give a literal the dtype of a run-time bool.
        if is_scalar and any(isinstance(each, Staged) for each in both) and _is_bool(first) == _is_bool(second):
            return self.dialect.scalar(emit("select", condition, first, second))
        return self._choose(node, condition, [], lambda: first, lambda: second)

    def _choose(self, node: ast.expr, condition: Value, code: list[ast.expr], *arms: Callable[[], Any]) -> Any:
        """Evaluates each arm under a run-time branch, so that a guard still guards."""
        if any(isinstance(part, ast.NamedExpr) for each in code for part in ast.walk(each)):
            raise KernelError("`:=` cannot be under a run-time condition in an expression", "use an `if` statement")
        merge_point = MergePoint("result", UNBOUND, self.dialect, self.equal_lists)
        for branch, arm in zip(builder().nest("if", condition), arms, strict=True):
            with at(branch.end), self._guarding(node, code):
                merge_point.arrive(branch.end, arm())
        self.stamp(node)
        return resolve(merge_point.leave())

    def _on_List(self, node: ast.List) -> list[Any]:
        return self._items(node.elts)

    def _on_Tuple(self, node: ast.Tuple) -> tuple[Any, ...]:
        return tuple(self._items(node.elts))

    def _on_Set(self, node: ast.Set) -> set[Any]:
        return set(self._items(node.elts))

    def _on_Dict(self, node: ast.Dict) -> dict[Any, Any]:
        entries: dict[Any, Any] = {}
        for key, value in zip(node.keys, node.values, strict=True):
            entries.update(self.evaluate(value) if key is None else {self.evaluate(key): self.evaluate(value)})
        return entries

    def _items(self, nodes: list[ast.expr]) -> list[Any]:
        items: list[Any] = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                items += self.unrolled(self.evaluate(node.value))
            else:
                items.append(self.evaluate(node))
        return items

    def _entries(self, keywords: Iterable[tuple[str | None, ast.expr]]) -> dict[str, Any]:
        entries: dict[str, Any] = {}
        for name, node in keywords:
            entries.update(self.evaluate(node) if name is None else {name: self.evaluate(node)})
        return entries

    def _on_ListComp(self, node: ast.ListComp | ast.GeneratorExp | ast.SetComp) -> list[Any]:
        return self._comprehend(node.generators, lambda: self.evaluate(node.elt))

    def _on_GeneratorExp(self, node: ast.GeneratorExp) -> Iterator[Any]:
        return iter(self._on_ListComp(node))

    def _on_SetComp(self, node: ast.SetComp) -> set[Any]:
        return set(self._on_ListComp(node))

    def _on_DictComp(self, node: ast.DictComp) -> dict[Any, Any]:
        return dict(self._comprehend(node.generators, lambda: (self.evaluate(node.key), self.evaluate(node.value))))

    def _comprehend(self, clauses: list[ast.comprehension], element: Callable[[], Any]) -> list[Any]:
        if not clauses:
            return [element()]
        clause, results, outer = clauses[0], [], self.frame
        iterable = self.evaluate(clause.iter)
        self.frame = outer.child({})
        try:
            for item in self.unrolled(iterable):
                self.assign(clause.target, item)
                if all(self.evaluate(test) for test in clause.ifs):
                    results += self._comprehend(clauses[1:], element)
        finally:
            self.frame = outer
        return results

    def _on_JoinedStr(self, node: ast.JoinedStr) -> Any:
        parts = self._items(node.values)
        return derived("".join(parts), parts)

    def _on_FormattedValue(self, node: ast.FormattedValue) -> Any:
        value = self.evaluate(node.value)
        shown = _STRING_CONVERSIONS[node.conversion](value) if node.conversion in _STRING_CONVERSIONS else value
        return derived(format(shown, self.evaluate(node.format_spec) if node.format_spec else ""), [value])


def changed_in_region(name: str, location: Location, start: Location) -> KernelError:
    return KernelError(
        f"Python state in `{name}` changes inside a run-time loop or branch, whose code Python runs only once",
        "keep what varies in a scalar or a tensor, create the object inside, or loop and branch at compile time",
        location,
        [] if location.line == start.line else [(start, "the loop or branch starts here")],
    )


def _is(left: object, right: object) -> bool:
    return (
        left.is_(right) if isinstance(left, Staged) else right.is_(left) if isinstance(right, Staged) else left is right
    )


def _contains(container: Any, item: object) -> bool:
    if isinstance(item, Label):
        raise refusal()
    return item in container


def _is_bool(value: object) -> bool:
    return isinstance(value, bool) or (isinstance(value, Scalar) and value.ir_type.dtype == "bool")


def _cannot_fail(node: ast.expr) -> bool:
    """Whether an expression is safe to compute even where its guard does not hold."""
    risky = ast.Call | ast.Subscript | ast.Div | ast.FloorDiv | ast.Mod | ast.NamedExpr
    return not any(isinstance(part, risky) for part in ast.walk(node))
