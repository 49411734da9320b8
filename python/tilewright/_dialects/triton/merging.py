"""Carries values through run-time loops and branches, part by part, so that offsets and pointers keep their forms.

A loop is first built on the guess that only the usual parts change, such as the base of a block of pointers. If
another does, that is noted and the kernel is built again.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from tilewright._core import Point, Type, Value
from tilewright._dialects.triton.compilation import current
from tilewright._dialects.triton.dtypes import dtype_of_literal
from tilewright._dialects.triton.forms import Index, whole
from tilewright._dialects.triton.values import BlockPointer, Pointer, from_index, number_in, tensor, to_tensor, wrap
from tilewright._errors import KernelError
from tilewright._staging import at, builder, emit
from tilewright._staging.merge_point import MergePoint
from tilewright._staging.values import UNBOUND

# Among the varying parts of a name: its very type changes.
_TYPE = "type"


@dataclass(frozen=True)
class Unusable:
    """What a name holds if the paths to this point disagree. Only reading it is an error."""

    message: str

    def error(self) -> KernelError:
        return KernelError(self.message, "give it a value of one dtype and shape on every path")


def _type_of(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_type_of, value))
    if isinstance(value, BlockPointer):
        return f"a block pointer to {value.dtype.element_ty}"
    number = number_in(value)
    return repr(value) if number is None else f"{dtype_of_literal(number)}[]"


def _parts(value: Any, like: Any) -> Iterator[tuple[str, Any]]:
    """The pieces of a value of the type of `like`, by name. Each is a `Value`, a tuple of rests, or the whole."""
    if isinstance(like, tuple):
        for position, pair in enumerate(zip(value, like, strict=True)):
            yield from ((f"{position} {name}", part) for name, part in _parts(*pair))
    elif isinstance(like, BlockPointer):
        yield from (("memory", value.base.memory), ("start", value.base.offsets.base))
        for field in ("extents", "strides", "offsets"):
            yield from ((f"{axis} {field}", part) for axis, part in enumerate(getattr(value, field)))
    elif isinstance(like, Pointer) or (isinstance(like, tensor) and isinstance(like.form, Index)):
        index = value.offsets if isinstance(like, Pointer) else value.index()
        if isinstance(like, Pointer):
            yield "memory", value.memory
        yield from (("base", index.base), ("rests", _Rests(index, like.shape)))
        yield from ((f"{axis} strides", part) for axis, part in enumerate(index.strides))
    else:
        yield "value", value


@dataclass(frozen=True, eq=False)
class _Rests:
    index: Index
    shape: tuple[int, ...]

    def total(self) -> Value:
        zero = builder().scalar(0, self.index.base.type.dtype)
        return whole(Index(zero, (zero,) * len(self.shape), self.index.rests).block(self.shape), self.shape)


def _same(first: Any, second: Any) -> bool:
    if isinstance(first, _Rests):
        return bool(first.index.rests == second.index.rests)
    if isinstance(first, tensor) or isinstance(second, tensor):
        return isinstance(first, tensor) and first.same_as(second)
    return first is second or (type(first) is type(second) and bool(first == second))


def _differences(like: Any, value: Any) -> set[str]:
    pairs = zip(_parts(like, like), _parts(value, like), strict=True)
    return {name for (name, first), (_, second) in pairs if not _same(first, second)}


def _rebuilt(like: Any, parts: Iterator[Any]) -> Any:
    """The reverse of `_parts`."""
    if isinstance(like, tuple):
        items = [_rebuilt(each, parts) for each in like]
        return type(like)(*items) if hasattr(like, "_fields") else tuple(items)
    if isinstance(like, BlockPointer):
        base = Pointer(next(parts), Index(next(parts), ()), like.base.pointer_type, ())
        extents, strides, offsets = ([next(parts) for _ in like.block_shape] for _ in range(3))
        return BlockPointer(base, extents, strides, offsets, like.block_shape)
    if isinstance(like, Pointer) or (isinstance(like, tensor) and isinstance(like.form, Index)):
        memory, old = (next(parts), like.offsets) if isinstance(like, Pointer) else (None, like.index())
        start, rest, steps = next(parts), next(parts), tuple(next(parts) for _ in like.shape)
        rests = rest.index.rests if isinstance(rest, _Rests) else (rest,)
        index = Index(start, steps, rests, old.is_plain and steps == old.strides)
        return (
            from_index(index, like.shape) if memory is None else Pointer(memory, index, like.pointer_type, like.shape)
        )
    part = next(parts)
    return wrap(part) if isinstance(part, Value) else part


class _Variables:
    """One for each varying part of a value. Its other parts stay those of `like`."""

    def __init__(self, like: Any, varying: set[str]) -> None:
        self._like = like
        self._variables: dict[str, Value] = {}
        for name, part in _parts(like, like):
            if name in varying:
                self._variables[name] = builder().variable(self._type_of(part))

    @staticmethod
    def _type_of(part: Any) -> Type:
        if isinstance(part, _Rests):
            return Type(part.index.base.type.dtype, part.shape, "tile")
        return part.type if isinstance(part, Value) else to_tensor(part).ir_type

    def set(self, value: Any) -> None:
        for name, part in _parts(value, self._like):
            if name in self._variables:
                held = (
                    part.total() if isinstance(part, _Rests) else part if isinstance(part, Value) else to_tensor(part)
                )
                emit("set", self._variables[name], held)
        current().on_chip.end_operation()

    def get(self) -> Any:
        return self.rebuild() if self._variables else self._like

    def rebuild(self) -> Any:
        parts = _parts(self._like, self._like)
        held = [emit("get", self._variables[name]) if name in self._variables else part for name, part in parts]
        return counted(_rebuilt(self._like, iter(held)))


def counted(result: Any, is_loaded: bool = False) -> Any:
    """Tells the count of on-chip memory what one operation of the author's has given."""
    on_chip = current().on_chip
    for each in result if isinstance(result, tuple) else (result,):
        if isinstance(each, tensor) and each.buffer is None and each.stored_shape and not each.dtype.is_bool():
            size_bytes = math.prod(each.stored_shape) * each.dtype.itemsize
            each.buffer = on_chip.give_block(size_bytes, is_loaded or each.dtype.is_floating(), builder().location)
    on_chip.end_operation()
    return result


def merged(subject: str, arrivals: Sequence[tuple[Point, Any]]) -> Any:
    """The value after a branch, given what it is at the end of each arm."""
    values = [value for _, value in arrivals]
    for value in values:
        if value is UNBOUND or isinstance(value, Unusable):
            return Unusable(f"{subject} is set on only one path through a branch") if value is UNBOUND else value
    if len(types := list(dict.fromkeys(map(_type_of, values)))) > 1:
        return Unusable(f"{subject} is {types[0]} on one path through a branch, but {types[1]} on another")
    like = next((each for each in values if isinstance(getattr(each, "form", None), Index)), values[0])
    varying: set[str] = set()
    for point, value in arrivals:
        with at(point):
            varying |= _differences(like, value)
    variables = _Variables(like, varying)
    for point, value in arrivals:
        with at(point):
            variables.set(value)
    # Equal parts are defined before the branch, but the lanes of `like` may be computed in one arm alone.
    return variables.get() if all(each is like for each in values) else variables.rebuild()


def choose(condition: Value, *arms: Callable[[], Any]) -> Any:
    """Builds each arm under a branch, and gives the result of the one that runs."""
    if condition.constant is not None:
        return arms[not condition.constant]()
    arrivals = []
    for branch, arm in zip(builder().nest("if", condition), arms, strict=True):
        with at(branch.end):
            arrivals.append((branch.end, arm()))
    result = merged("the result", arrivals)
    if isinstance(result, Unusable):
        raise result.error()
    return result


class Carried(MergePoint):
    """One name that a loop or branch assigns. As in Triton, it keeps its type, and a new one ends with its loop."""

    def __init__(self, name: str, before: Any, place: Hashable) -> None:
        self.before = before
        self._subject, self._key = f"`{name}`", (place, name)
        self._incoming: list[tuple[Point, Any]] = []
        self._variables: _Variables | None = None
        self._in_loop = False

    def enter_loop(self, before_loop: Point, is_entered: Callable[[], bool | Value]) -> None:
        self._in_loop = True
        if self.before is UNBOUND or isinstance(self.before, Unusable):
            return
        self._varying = current().varying.setdefault(self._key, set())
        if changes := [each for each in self._varying if each.startswith(_TYPE)]:
            self.before = Unusable(f"{self._subject} {changes[0].removeprefix(_TYPE)}")
            return
        for name, part in _parts(self.before, self.before):
            if name.endswith(("base", "offsets")) or (isinstance(part, tensor) and part.form is None):
                self._varying.add(name)
        self._assumed = set(self._varying)
        self._variables = _Variables(self.before, self._assumed)
        self._variables.set(self.before)

    def start_iteration(self) -> Any:
        self._start = self.before if self._variables is None else self._variables.get()
        return self._start

    def arrive(self, point: Point, held: Any) -> None:
        if not self._in_loop:
            self._incoming.append((point, held))
        elif self._variables is not None and held is not self._start:
            if isinstance(held, Unusable) or _type_of(held) != _type_of(self.before):
                after = "another type" if isinstance(held, Unusable) else _type_of(held)
                changes = {f"{_TYPE}enters a loop as {_type_of(self.before)}, but the loop gives it {after}"}
            else:
                changes = _differences(self.before, held) - self._assumed
                self._variables.set(held)
            self._varying |= changes
            current().is_stale |= bool(changes)

    def leave(self) -> Any:
        if not self._in_loop:
            return merged(self._subject, self._incoming)
        if self.before is UNBOUND:
            return Unusable(f"{self._subject} is set only inside a loop, and ends with it")
        return self.start_iteration()
