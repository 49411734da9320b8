"""The parts of upstream's native module, `pypto_impl`, that model scripts reach for."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from tilewright._dialects.tensor import elementwise
from tilewright._dialects.tensor.scalar import Element
from tilewright._dialects.tensor.tensor import Tensor

_F = TypeVar("_F", bound=Callable[..., object])


def op_wrapper(func: _F) -> _F:
    """Upstream unwraps tensors for its native module. Here both are the same objects."""
    return func


def scalar_div(operand: Tensor, value: Element, reverse_operand: bool = False) -> Tensor:
    return elementwise.div(value, operand) if reverse_operand else elementwise.div(operand, value)
