"""Python objects that stand for run-time values."""

from __future__ import annotations

import copy
import numbers
from collections.abc import Callable
from typing import Any, TypeVar

from tilewright._core import Type, Value, dtype_kind
from tilewright._errors import KernelError
from tilewright._staging.building import builder, emit

_S = TypeVar("_S", bound="Staged")


class Staged:
    """A run-time value. The builder takes one wherever it takes an operand, by reading `ir`."""

    # Keeps NumPy scalars from wrapping a staged operand in an array.
    __array_ufunc__ = None

    def __init__(self, ir: Value) -> None:
        self._ir = ir

    @property
    def ir(self) -> Value:
        """A mutable object may override this to read a variable, along with the four members below."""
        return self._ir

    @property
    def ir_type(self) -> Type:
        return self._ir.type

    @property
    def was_reassigned(self) -> bool:
        """Whether this very object has come to stand for another value."""
        return False

    def same_as(self, other: object) -> bool:
        return isinstance(other, Staged) and self._ir == other._ir

    def with_ir(self: _S, ir: Value) -> _S:
        """An object like this one for another value, as when a loop carries it."""
        result = copy.copy(self)
        result._ir = ir
        return result

    def carried_as(self, entry: Type) -> Value:
        """What the next iteration sees of this value, in a loop that was entered with one of type `entry`."""
        return self.ir

    def suggest_name(self, name: str) -> None:
        self._ir.name = self._ir.name or name


def constant_of(candidate: object) -> Any:
    """The Python number, if `candidate` is one or has folded to one. Otherwise None."""
    if isinstance(candidate, Scalar):
        return candidate.constant
    return candidate if isinstance(candidate, numbers.Real) else None


def _operator(op: str, reflected: bool = False) -> Callable[[Scalar, Any], Any]:
    def method(self: Scalar, other: Any) -> Any:
        if not isinstance(other, Scalar | numbers.Real):
            return NotImplemented
        return self.apply(op, other, self) if reflected else self.apply(op, self, other)

    return method


class Scalar(Staged):
    """A run-time number. As on the chip, `/`, `//` and `%` on integers truncate toward zero."""

    @property
    def constant(self) -> bool | int | float | None:
        return self._ir.constant

    def apply(self, op: str, *operands: Any) -> Any:
        """Every operator comes through here, so a dialect can override one place."""
        if op == "floor_div" and not any(map(_is_float, operands)):
            op = "div"
        return self.with_ir(emit(op, *operands))

    __add__, __radd__ = _operator("add"), _operator("add", reflected=True)
    __sub__, __rsub__ = _operator("sub"), _operator("sub", reflected=True)
    __mul__, __rmul__ = _operator("mul"), _operator("mul", reflected=True)
    __truediv__, __rtruediv__ = _operator("div"), _operator("div", reflected=True)
    __floordiv__, __rfloordiv__ = _operator("floor_div"), _operator("floor_div", reflected=True)
    __mod__, __rmod__ = _operator("rem"), _operator("rem", reflected=True)
    __pow__, __rpow__ = _operator("pow"), _operator("pow", reflected=True)
    __and__, __rand__ = _operator("and"), _operator("and", reflected=True)
    __or__, __ror__ = _operator("or"), _operator("or", reflected=True)
    __xor__, __rxor__ = _operator("xor"), _operator("xor", reflected=True)
    __lshift__, __rlshift__ = _operator("shl"), _operator("shl", reflected=True)
    __rshift__, __rrshift__ = _operator("shr"), _operator("shr", reflected=True)
    __lt__, __le__, __gt__, __ge__ = _operator("lt"), _operator("le"), _operator("gt"), _operator("ge")

    def __eq__(self, other: object) -> Any:
        return self.apply("eq", self, other) if isinstance(other, Scalar | numbers.Real) else NotImplemented

    def __ne__(self, other: object) -> Any:
        return self.apply("ne", self, other) if isinstance(other, Scalar | numbers.Real) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._ir)

    def __neg__(self) -> Any:
        return self.apply("neg", self)

    def __pos__(self) -> Any:
        return self

    def __abs__(self) -> Any:
        return self.apply("abs", self)

    def __invert__(self) -> Any:
        return self.apply("not", self)

    def __bool__(self) -> bool:
        return bool(self._known("a Python bool"))

    def __index__(self) -> int:
        return int(self._known("a Python int"))

    def __float__(self) -> float:
        return float(self._known("a Python float"))

    def __repr__(self) -> str:
        known = self.constant
        return repr(known) if known is not None else self._ir.name or f"<{self.ir_type.dtype}>"

    def _known(self, need: str) -> bool | int | float:
        known = self.constant
        if known is None:
            subject = "this value" if repr(self).startswith("<") else f"`{self!r}`"
            raise KernelError(
                f"{subject} is known only at run time, but {need} is needed here",
                "use a compile-time constant, or the dialect's own operation for run-time values",
            )
        return known


def _is_float(operand: object) -> bool:
    if isinstance(operand, Staged):
        return dtype_kind(operand.ir_type.dtype) == "float"
    return not isinstance(operand, numbers.Integral)


def truth_of(candidate: object) -> bool | Value:
    """A Python bool if that is known now, else a run-time bool."""
    if not isinstance(candidate, Staged):
        return bool(candidate)
    if candidate.ir_type.shape:
        raise KernelError(
            f"a condition must be a scalar, got {candidate.ir_type}",
            "read one element, or select elementwise",
        )
    condition = builder().scalar(candidate, "bool")
    return condition if condition.constant is None else bool(condition.constant)
