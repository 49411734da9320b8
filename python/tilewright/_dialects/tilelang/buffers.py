"""Buffers, and the two things that indexing one gives: a region or an element."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from tilewright._core import Type, Value
from tilewright._dialects.tilelang.compilation import compilation
from tilewright._dialects.tilelang.dtypes import DataType
from tilewright._dialects.tilelang.scalars import Expr, Index, IntImm, Variable, apply, index, need_scalar, same
from tilewright._errors import KernelError, also_caught_as
from tilewright._staging import Staged, emit, region


def shape_of(shape: Any) -> tuple[Any, ...]:
    """A bare size stands for a shape of one dimension."""
    return tuple(shape) if isinstance(shape, list | tuple) else (shape,)


def shape_text(shape: Sequence[Index]) -> str:
    return "x".join(str(size) if isinstance(size, int) else "?" for size in shape)


def same_shape(first: Sequence[Index], second: Sequence[Index]) -> bool:
    return len(first) == len(second) and all(map(same, first, second))


def row_major(shape: Sequence[Index]) -> list[Index]:
    return [count_of(shape[axis + 1 :]) for axis in range(len(shape))]


def count_of(shape: Sequence[Index]) -> Index:
    return index(math.prod(shape))


def reshaped(view: Value, shape: Sequence[Index]) -> Value:
    unchanged = all(isinstance(size, int) for size in shape) and view.type.shape == tuple(shape)
    return view if unchanged else emit("reshape", view, list(shape))


def window(view: Value, origin: Sequence[Index], shape: Sequence[Index], bounds: str = "unchecked") -> Value:
    return emit("slice", view, list(origin), list(shape), list(shape), bounds=bounds)


class Buffer(Staged):
    """A parameter or an on-chip buffer. `place` is an IR space, or "shared" or "fragment" while that is open."""

    def __init__(self, ir: Value, extents: Sequence[Index], place: str) -> None:
        super().__init__(ir)
        self.extents = tuple(extents)
        self.place = place

    @property
    def name(self) -> str:
        return self._ir.name

    @property
    def shape(self) -> tuple[Index, ...]:
        return tuple(IntImm(size) if isinstance(size, int) else size for size in self.extents)

    @property
    def dtype(self) -> DataType:
        return DataType.of(self.ir_type.dtype)

    @property
    def whole(self) -> Region:
        return Region(self, (0,) * len(self.extents), self.extents)

    def borrow(self, ir: Value) -> None:
        """Stands for other bytes until the enclosing block ends."""
        compilation().at_block_end(functools.partial(setattr, self, "_ir", self._ir))
        ir.name = self.name
        self._ir = ir

    def __getitem__(self, key: Any) -> Region | Element:
        parts = key if isinstance(key, tuple) else tuple(key) if isinstance(key, list) else (key,)
        if len(parts) != len(self.extents):
            raise also_caught_as(IndexError)(
                f"`{self.name}` has {len(self.extents)} dimensions, but is given {len(parts)} indices",
                "give an index or a slice for each dimension",
            )
        if not any(isinstance(part, slice) for part in parts):
            return Element(self, tuple(map(index, parts)))
        origin, extents = zip(*map(_span, parts, self.extents), strict=True)
        return Region(self, origin, extents)

    def __setitem__(self, key: Any, value: Any) -> None:
        target = self[key]
        if not isinstance(target, Element):
            raise KernelError("a slice cannot be assigned to", "use `T.copy` or `T.tile.fill`")
        target.store(value)

    def __iter__(self) -> Iterator[Any]:
        raise KernelError(f"`{self.name}` cannot be iterated", "loop over its indices with `T.serial`")

    def __repr__(self) -> str:
        return f"the buffer `{self.name}`"


def _span(part: Any, size: Index) -> tuple[Index, Index]:
    if not isinstance(part, slice):
        return index(part), 1
    if part.step is not None and not same(index(part.step), 1):
        raise KernelError("a slice cannot have a step", "use `T.tile.gather_mask`, or a loop")
    start = 0 if part.start is None else index(part.start)
    extent = index((size if part.stop is None else index(part.stop)) - start)
    if isinstance(extent, int) and extent < 0:
        raise KernelError("this slice ends before it starts", "slices do not count from the end; write both bounds")
    return start, index(apply("max", extent, 0))


@dataclass(frozen=True, eq=False)
class Region:
    """A box in a buffer. Nothing keeps it inside the declared shape; only the buffer's ends bound an access."""

    buffer: Buffer
    origin: tuple[Index, ...]
    extents: tuple[Index, ...]

    @property
    def dtype(self) -> str:
        return self.buffer.ir_type.dtype

    @property
    def count(self) -> Index:
        return count_of(self.extents)

    @property
    def offset(self) -> Index:
        steps = row_major(self.buffer.extents)
        return index(sum(start * step for start, step in zip(self.origin, steps, strict=True)))

    @property
    def is_whole(self) -> bool:
        return same_shape(self.extents, self.buffer.extents) and all(same(start, 0) for start in self.origin)

    @property
    def is_contiguous(self) -> bool:
        first = next((axis for axis, extent in enumerate(self.extents) if not same(extent, 1)), len(self.extents))
        return same_shape(self.extents[first + 1 :], self.buffer.extents[first + 1 :])

    def resized(self, *trailing: Index) -> Region:
        """The region from the same origin with these last extents, and 1 before them."""
        rank = len(self.extents)
        return Region(self.buffer, self.origin, ((1,) * rank + trailing)[-rank:])

    def view(self) -> Value:
        return self.buffer.ir if self.is_whole else window(self.buffer.ir, self.origin, self.extents)

    def dense(self, *shape: Index, dtype: str | None = None) -> Value:
        """Consecutive elements from the region's start, which is all that a vector instruction knows of it."""
        if dtype in (None, self.dtype) and self.is_contiguous and same(self.count, count_of(shape)):
            return self.view() if same_shape(shape, self.extents) else reshaped(self.view(), shape)
        return self.strided(shape, row_major(shape), dtype=dtype)

    def strided(
        self, shape: Sequence[Index], strides: Sequence[Index], offset: Index = 0, dtype: str | None = None
    ) -> Value:
        return emit("restride", self.view(), offset, list(shape), list(strides), dtype=dtype or self.dtype)

    def onward(self) -> Value:
        """Everything from the region's start to the end of its buffer, as one row."""
        return self.dense(index(count_of(self.buffer.extents) - self.offset))

    def __repr__(self) -> str:
        return f"a {shape_text(self.extents)} slice of `{self.buffer.name}`"


class Element(Expr):
    """`buffer[i, j]`: a scalar, read where it is used, or the origin of a copy."""

    def __init__(self, buffer: Buffer, indices: tuple[Index, ...], value: Value | None = None) -> None:
        super().__init__(buffer.ir if value is None else value)
        self.buffer = buffer
        self.indices = indices
        self.is_read = value is not None

    @property
    def point(self) -> Region:
        return Region(self.buffer, self.indices, (1,) * len(self.indices))

    @property
    def ir(self) -> Value:
        if self.is_read:
            return self._ir
        inside = self._inside()
        if inside is None:
            return emit("load", self.buffer, list(self.indices))
        result = Variable(self.ir_type.dtype, 0)
        with region("if", inside):
            result.store(emit("load", self.buffer, list(self.indices)))
        return result.ir

    @property
    def ir_type(self) -> Type:
        return Type(self._ir.type.dtype)

    def snapshot(self) -> Expr:
        return self if self.is_read else Element(self.buffer, self.indices, self.ir)

    def suggest_name(self, name: str) -> None:
        if self.is_read:
            super().suggest_name(name)

    def store(self, value: Any) -> None:
        need_scalar(value)
        operand = value.ir if isinstance(value, Staged) else value
        with _only_if(self._inside()):
            emit("store", operand, list(self.indices), into=self.buffer)

    def _inside(self) -> Expr | None:
        """In a loop, an element outside a tensor's declared shape reads as 0 and is not written."""
        if self.buffer.place != "global" or not compilation().loops:
            return None
        tests = [
            (position >= 0) & (position < size)
            for position, size in zip(self.indices, self.buffer.extents, strict=True)
            if isinstance(position, Expr)
        ]
        return functools.reduce(Expr.__and__, tests) if tests else None

    def __repr__(self) -> str:
        return f"an element of `{self.buffer.name}`"


@contextmanager
def _only_if(condition: Expr | None) -> Iterator[None]:
    if condition is None:
        yield
    else:
        with region("if", condition):
            yield


def region_of(operand: object) -> Region:
    if isinstance(operand, Buffer):
        return operand.whole
    if isinstance(operand, Region):
        return operand
    raise also_caught_as(TypeError)(
        f"a buffer or a slice of one is needed here, got {operand!r}", "pass `buffer`, or `buffer[i, :]`"
    )


def buffer_of(operand: object) -> Buffer:
    if not isinstance(operand, Buffer):
        raise also_caught_as(TypeError)(f"a whole buffer is needed here, got {operand!r}", "pass it by its name")
    return operand
