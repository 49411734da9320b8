"""Gives `Tensor` its methods and operators, each of which forwards to an operation."""

from __future__ import annotations

from collections.abc import Callable
from types import ModuleType
from typing import Any

from tilewright._dialects.keywords import also_named
from tilewright._dialects.tensor import (
    creation,
    elementwise,
    indexed,
    layers,
    matrices,
    movement,
    quantization,
    reductions,
    subscripts,
)
from tilewright._dialects.tensor.tensor import Tensor

_FORWARDED: dict[ModuleType, str] = {
    creation: "tril triu",
    elementwise: """acosh add asinh axpy_ ceil cos cosh div erfc exp exp2 expm1 floor fmod gcd greater hypot log log10
        log1p log2 logical_not lrelu maximum mul prelu reciprocal relu remainder round rsqrt sign signbit sin sinh sqrt
        sub tanh trunc""",
    indexed: "gather index_add index_add_ scatter scatter_ scatter_update",
    layers: "sigmoid softmax",
    matrices: "matmul",
    movement: "clone expand_clone fillpad gathermask move reshape transpose unsqueeze view",
    quantization: "quant_mx",
    reductions: "amax amin argmax argmin cumprod cumsum mrgsort sort32 sum topk var",
}


def _in_place(operation: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def method(self: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        movement.move(self, operation(self, *args, **kwargs))
        return self

    return method


def _where(self: Tensor, *args: Any) -> Tensor:
    """`condition.where(x, y)`, or as in torch `x.where(condition, y)`."""
    is_condition = self.ir_type.dtype == "bool"
    return elementwise.where(self, *args) if is_condition else elementwise.where(args[0], self, *args[1:])


_OTHERS: dict[str, Callable[..., Any]] = {
    "assemble": lambda self, input, offsets: movement.assemble(input, offsets, self),
    "concat": staticmethod(movement.concat),
    "fill_": _in_place(lambda self, other: creation.full(self.shape, other, self.dtype)),
    "pad": also_named(movement.pad, "x", "pad"),
    "permute": lambda self, perm: movement.permute(self, perm),
    "tril_": _in_place(creation.tril),
    "triu_": _in_place(creation.triu),
    "where": _where,
    "__getitem__": subscripts.load,
    "__setitem__": subscripts.store,
    "__add__": elementwise.add,
    "__radd__": elementwise.add,
    "__sub__": elementwise.sub,
    "__rsub__": lambda self, other: elementwise.sub(other, self),
    "__mul__": elementwise.mul,
    "__rmul__": elementwise.mul,
    "__truediv__": elementwise.div,
    "__rtruediv__": lambda self, other: elementwise.mul(elementwise.reciprocal(self), other),
    "__floordiv__": lambda self, other: elementwise.floor(elementwise.div(self, other)),
    "__mod__": elementwise.remainder,
    "__pow__": elementwise.pow,
    "__matmul__": matrices.product,
    "__neg__": elementwise.neg,
    "__pos__": lambda self: self,
    **{f"__{name}__": getattr(elementwise, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
}


def attach() -> None:
    forwarded = {name: getattr(module, name) for module, names in _FORWARDED.items() for name in names.split()}
    for name, method in (forwarded | _OTHERS).items():
        setattr(Tensor, name, method)
