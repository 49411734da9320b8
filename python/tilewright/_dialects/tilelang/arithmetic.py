"""The scalar functions of `tilelang.language`."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

from tilewright._core import dtype_bytes, dtype_kind
from tilewright._dialects.tilelang.dtypes import DataType, ir_dtype
from tilewright._dialects.tilelang.scalars import Expr, IntImm, Symbol, apply, converted
from tilewright._errors import KernelError
from tilewright._runtime import HOST_DTYPE_NAMES
from tilewright._staging import Scalar, emit, is_building

_SAME_AS_OP = """abs acos acosh asin asinh atan atan2 atanh ceil copysign cos cosh erf exp exp2 floor hypot log log10
    log1p log2 max min pow rsqrt sin sinh sqrt tan tanh trunc"""
_OPS = {
    **{name: name for name in _SAME_AS_OP.split()},
    **{name: name.lower() for name in ("Add", "Sub", "Mul", "Div", "Min", "Max", "EQ", "NE", "LT", "LE", "GT", "GE")},
    **{f"bitwise_{name}": name for name in ("and", "or", "xor", "not")},
    **dict.fromkeys(("floordiv", "FloorDiv", "indexdiv"), "floor_div"),
    **dict.fromkeys(("floormod", "FloorMod", "indexmod", "fmod"), "rem"),
    "nearbyint": "rint",
    "shift_left": "shl",
    "shift_right": "shr",
}


def _function(name: str, op: str) -> Callable[..., Any]:
    def function(*operands: Any, dtype: object = None) -> Any:
        return apply(op, *operands)

    function.__name__ = function.__qualname__ = name
    return function


PLAIN_FUNCTIONS = {name: _function(name, op) for name, op in _OPS.items()}


class ScalarType:
    """`T.float32` and its like: a dtype, a parameter's annotation, and a way to write a typed constant."""

    def __init__(self, name: str) -> None:
        self.name = DataType(name)

    def __call__(self, value: Any = None) -> Any:
        if value is None:
            return self
        return cast(float(value) if isinstance(value, str) else value, self)

    def __repr__(self) -> str:
        return str(self.name)


SCALAR_TYPES = {name: ScalarType(name) for name in (*HOST_DTYPE_NAMES.values(), "e4m3_float8", "e5m2_float8")}


class _DynamicSizes:
    def __getitem__(self, key: str | tuple[str, object]) -> Symbol:
        return Symbol(key) if isinstance(key, str) else Symbol(*key)


dyn = _DynamicSizes()


def cast(value: Any, dtype: object) -> Any:
    target = ir_dtype(dtype)
    if is_building():
        return converted(value, target)
    if isinstance(value, Scalar):
        return value
    return float(value) if dtype_kind(target) == "float" else IntImm(value)


def Cast(dtype: object, value: Any) -> Any:
    return cast(value, dtype)


def const(value: Any, dtype: object = None) -> Any:
    return value if dtype is None else cast(value, dtype)


def reinterpret(dtype: object, value: Any) -> Expr:
    if not isinstance(value, Scalar):
        value = converted(value, "f32" if isinstance(value, float) else "i32")
    target = ir_dtype(dtype)
    # Index arithmetic is 32 bits wide in this dialect, and wider in the IR.
    if value.ir_type.dtype == "i64" and dtype_bytes(target) == 4:
        value = converted(value, "i32")
    return Expr(emit("bitcast", value, dtype=target))


def infinity(dtype: object) -> Any:
    if dtype_kind(ir_dtype(dtype)) != "float":
        raise KernelError(f"{dtype} has no infinity", "use `T.max_value`")
    return cast(math.inf, dtype)


def max_value(dtype: object) -> Any:
    return cast(_limits(dtype)[1], dtype)


def min_value(dtype: object) -> Any:
    return cast(_limits(dtype)[0], dtype)


def _limits(dtype: object) -> tuple[Any, Any]:
    import ml_dtypes
    import numpy

    target = ir_dtype(dtype)
    name = HOST_DTYPE_NAMES[target]
    if dtype_kind(target) == "float":
        largest = float(ml_dtypes.finfo(name).max)  # type: ignore[no-untyped-call]
        return -largest, largest
    limits = numpy.iinfo(name)
    return int(limits.min), int(limits.max)


def ceildiv(lhs: Any, rhs: Any) -> Any:
    return apply("floor_div", lhs + (rhs - 1), rhs)


def truncdiv(a: Any, b: Any) -> Any:
    if isinstance(a, int) and isinstance(b, int):
        return IntImm(abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1))
    return a // b


def truncmod(a: Any, b: Any) -> Any:
    return a - truncdiv(a, b) * b


def if_then_else(cond: Any, t: Any, f: Any) -> Any:
    if not isinstance(cond, Scalar):
        chosen = t if cond else f
        return IntImm(chosen) if type(chosen) is int else chosen
    return apply("select", cond, t, f)


def Select(condition: Any, true_value: Any, false_value: Any) -> Any:
    """Unlike `if_then_else`, this computes both values."""
    return if_then_else(condition, true_value, false_value)


def And(*conditions: Any) -> Any:
    return functools.reduce(functools.partial(apply, "and"), map(_truth, conditions))


def Or(*conditions: Any) -> Any:
    return functools.reduce(functools.partial(apply, "or"), map(_truth, conditions))


def Not(a: Any) -> Any:
    return apply("eq", a, False)


def _truth(value: Any) -> Any:
    return cast(value, "bool") if isinstance(value, Scalar) else bool(value)


def clamp(dst: Any, min_val: Any, max_val: Any) -> Any:
    return apply("min", apply("max", dst, min_val), max_val)


def sigmoid(x: Any) -> Any:
    return 1 / (1 + apply("exp", -x))


def exp10(x: Any) -> Any:
    return apply("pow", 10.0, x)


def ldexp(x1: Any, x2: Any) -> Any:
    return x1 * apply("exp2", x2)


def round_away(x: Any) -> Any:
    """C's `round`: ties go away from zero."""
    whole = apply("trunc", x)
    return Select(abs(x - whole) >= 0.5, whole + apply("sign", x), whole)


def isnan(x: Any) -> Any:
    return apply("ne", x, x)


def isinf(x: Any) -> Any:
    return apply("eq", abs(x), math.inf)


def isfinite(x: Any) -> Any:
    return apply("lt", abs(x), math.inf)


def popcount(x: Any) -> Any:
    return sum((x >> bit) & 1 for bit in range(_width(x)))


def clz(x: Any) -> Any:
    return sum(cast((x >> bit) == 0, "int32") for bit in range(_width(x)))


def _width(x: Any) -> int:
    return x.dtype.bits if isinstance(x, Expr) else 32


def likely(cond: Any) -> Any:
    return cond
