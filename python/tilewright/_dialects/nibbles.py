"""4-bit numbers. The IR holds them as `u8`, two to a byte along the last axis, with the first in the low half."""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tilewright._core import Value
from tilewright._errors import KernelError
from tilewright._staging import constant_of

_SIGN = 8
_LARGEST_CODE = 7
# A float's magnitude is a convex function of its code, so it is the largest of these lines: a slope and an intercept.
_LINES = {"e2m1": ((0.5, 0.0), (1.0, -2.0), (2.0, -8.0)), "e1m2": ((0.25, 0.0),)}


def is_torch_fp4(host: Any) -> bool:
    return getattr(host, "dtype", None) is getattr(sys.modules.get("torch"), "float4_e2m1fn_x2", False)


def as_bytes(host: Any) -> Any:
    """A host tensor, as UINT8 if it has torch's dtype for pairs of FP4."""
    return host.view(sys.modules["torch"].uint8) if is_torch_fp4(host) else host


def in_bytes(extents: Any, what: str, round_up: bool = False) -> list[Any]:
    """A shape or an origin, with its last entry counted in bytes."""
    *outer, last = extents
    if not round_up and (constant_of(last) or 0) % 2:
        raise KernelError(f"{what} of a 4-bit tensor ends in {last}, which is half a byte", "use an even number")
    return [*outer, (last + round_up) // 2]


@dataclass(frozen=True)
class Codec:
    """Converts between the bytes of one `format`, which is "int4", "e2m1" or "e1m2", and wider numbers."""

    format: str
    emit: Callable[..., Value]

    def decode(self, pairs: Value, dtype: str, into: Value | None = None) -> Value:
        emit, (*outer, width) = self.emit, self._extents(pairs, "dim")
        both = emit("shr", emit("cast", emit("reshape", pairs, outer, width, 1), dtype="i32"), self._shifts())
        codes = emit("and", emit("reshape", both, outer, emit("mul", width, 2)), 15)
        if self.format == "int4":
            values = emit("sub", emit("xor", codes, _SIGN), _SIGN)
        else:
            steps = emit("cast", emit("and", codes, _LARGEST_CODE), dtype="f32")
            size = self._fold("max", [emit("add", emit("mul", steps, slope), at) for slope, at in _LINES[self.format]])
            values = emit("select", emit("ge", codes, _SIGN), emit("neg", size), size)
        return emit("cast", values, dtype=dtype, into=into)

    def encode(self, values: Value, rounding: str = "even", saturate: bool = True, into: Value | None = None) -> Value:
        """Floats always saturate. They round once, if `values` came from 16 bits."""
        emit, (*outer, width), (*valid, valid_width) = (
            self.emit,
            *(self._extents(values, op) for op in ("dim", "valid")),
        )
        in_bytes([values.type.shape[-1] or 0], "the shape")
        if self.format == "int4":
            codes = emit("cast", values, dtype="i32", rounding=rounding, saturate=1)
            codes = emit("and", emit("min", emit("max", codes, -_SIGN), _LARGEST_CODE) if saturate else codes, 15)
        else:
            codes = self._float_codes(emit("cast", values, dtype="f32"), rounding)
        half = emit("div", width, 2)
        placed = emit("shl", emit("reshape", emit("pad", codes, 0), outer, half, 2), self._shifts())
        pairs = emit("reshape", emit("reduce_sum", placed), outer, half)
        pairs = emit("set_valid", pairs, valid, emit("div", emit("add", valid_width, 1), 2))
        return emit("cast", pairs, dtype="u8", into=into)

    def _float_codes(self, x: Value, rounding: str) -> Value:
        emit = self.emit
        size = emit("abs", x)
        steps = self._fold("min", [emit("div", emit("sub", size, at), slope) for slope, at in _LINES[self.format]])
        steps = emit("select", emit("lt", steps, _LARGEST_CODE), steps, _LARGEST_CODE)
        # Rounding up or down depends on the sign.
        codes = emit("abs", emit("cast", emit("copysign", steps, x), dtype="i32", rounding=rounding))
        return emit("or", codes, emit("and", emit("shr", emit("bitcast", x, dtype="i32"), 28), _SIGN))

    def _shifts(self) -> Value:
        shifts = self.emit("alloc", 2, dtype="i32", space="tile")
        self.emit("iota", 0, 4, into=shifts)
        return shifts

    def _extents(self, view: Value, op: str) -> list[Value]:
        return [self.emit(op, view, axis=axis) for axis in range(len(view.type.shape))]

    def _fold(self, op: str, operands: list[Value]) -> Value:
        result, *rest = operands
        for each in rest:
            result = self.emit(op, result, each)
        return result
