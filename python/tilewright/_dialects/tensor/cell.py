"""Gives tensors the meaning of values, with no copy until one is needed.

In the dialect a view is a snapshot, and `move` makes one tensor take another's value. In the IR both merely share
memory. So a cell records each point at which it borrowed memory. If it then writes that memory, or reads it after
its owner has, it goes back and puts a copy at those points.
"""

from __future__ import annotations

from dataclasses import dataclass

from tilewright._core import Point, Value
from tilewright._dialects.pypto_dtypes import DataType
from tilewright._dialects.tensor.compilation import current, emit, now
from tilewright._errors import KernelError
from tilewright._staging import at, builder


@dataclass(eq=False)
class Memory:
    written_at: int = 0


@dataclass
class _Loan:
    point: Point
    variable: Value
    value: Value
    lenders: set[Memory]
    since: int


class Cell:
    """What one tensor holds, in one compilation.

    A `pinned` cell is always the same memory, as a parameter is. Any other is an IR variable.
    """

    def __init__(self, value: Value, pinned: bool = False, packed: DataType | None = None) -> None:
        self.compilation = current()
        self.type = value.type
        self.pinned = pinned
        # The 4-bit dtype whose pairs are the value's bytes, if any.
        self.packed = packed
        self.memory = Memory()
        # It is another name for its memory, and no snapshot: the result of an in-place reshape.
        self.is_alias = False
        self._assigned_at = now()
        self.read_at = 0
        self.was_reassigned = False
        self._loans: list[_Loan] = []
        self._unrounded: tuple[Value, object] | None = None
        self._variables: dict[object, Value] = {}
        self._held = value
        if not pinned:
            self._set(value)

    @staticmethod
    def borrowing(value: Value, source: Cell) -> Cell:
        cell = Cell(value, packed=source.packed)
        cell._borrow(value, source)
        return cell

    @staticmethod
    def aliasing(value: Value, source: Cell) -> Cell:
        if source.borrows:
            return Cell.borrowing(value, source)
        cell = Cell(value, source.pinned, source.packed)
        cell.memory, cell.is_alias = source.memory, True
        return cell

    @property
    def borrows(self) -> bool:
        return bool(self._loans)

    def read(self) -> Value:
        self.read_at = now()
        if self._loans:
            self._keep_snapshot()
            for loop in self.compilation.loops:
                if loop.repeats and loop.opened_at > self._assigned_at:
                    loop.at_end[self] = self._keep_snapshot
        return self._held if self.pinned else emit("get", self._held)

    def write(self) -> Value:
        """The view through which to change this tensor in place."""
        self._copy_loans()
        self.memory.written_at = now()
        return self._held if self.pinned else emit("get", self._held)

    def assign(self, source: Cell) -> None:
        """Takes the value, shape and valid shape of `source`."""
        value, loops = source.read(), [loop for loop in self.compilation.loops if loop.repeats]
        changes_type = (value.type.dtype, value.type.shape) != (self.type.dtype, self.type.shape)
        if changes_type and loops and self._assigned_at < loops[-1].opened_at < self.read_at:
            raise KernelError(
                f"this loop reads the tensor as {self.type}, so it cannot give it a {value.type}",
                "a tensor that a loop carries keeps its shape and dtype; check its declaration",
            )
        self._assigned_at, self._unrounded, self.was_reassigned = now(), None, True
        self.packed = source.packed
        self._set(value)
        if source.is_alias:
            self.memory = source.memory
            return
        lenders = self._borrow(value, source)
        # A write earlier in a loop body comes later too, in the next iteration.
        if self.memory.written_at or (loops and any(each.written_at > loops[0].opened_at for each in lenders)):
            self._copy_loans()

    def name(self, name: str) -> None:
        self._held.name = self._held.name or name

    @property
    def unrounded(self) -> Value | None:
        """The f32 result that this bf16 tensor was rounded from, if that happened in the present block."""
        if self._unrounded is None or self.memory.written_at or self._unrounded[1] is not self.compilation.block:
            return None
        return self._unrounded[0]

    def keep_unrounded(self, value: Value) -> None:
        self._unrounded = value, self.compilation.block

    def _set(self, value: Value) -> None:
        self.type = value.type
        key = self.type.dtype, self.type.shape
        if key not in self._variables:
            self._variables[key] = builder().variable(self.type)
        self._held = self._variables[key]
        emit("set", self._held, value)

    def _borrow(self, value: Value, source: Cell) -> set[Memory]:
        lenders = {source.memory}.union(*(loan.lenders for loan in source._loans))
        self._loans.append(_Loan(builder().mark(), self._held, value, lenders, now()))
        return lenders

    def _keep_snapshot(self) -> None:
        if any(lender.written_at > loan.since for loan in self._loans for lender in loan.lenders):
            self._copy_loans()

    def _copy_loans(self) -> None:
        for loan in self._loans:
            self.was_reassigned = True
            with at(loan.point):
                emit("set", loan.variable, emit("copy", loan.value))
        self._loans.clear()
