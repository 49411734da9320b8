"""The parts of upstream's native module, `pypto_impl`, that model scripts reach for."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from tilewright._dialects.pypto_dtypes import DataType
from tilewright._dialects.tensor import creation, elementwise
from tilewright._dialects.tensor.operands import tensor_argument
from tilewright._dialects.tensor.scalar import Element
from tilewright._dialects.tensor.tensor import Tensor

_F = TypeVar("_F", bound=Callable[..., object])


def op_wrapper(func: _F) -> _F:
    """Upstream unwraps tensors for its native module. Here both are the same objects."""
    return func


def nop(in_tensors: Sequence[Tensor]) -> Tensor:
    """A token that follows these tensors. Operations keep program order here, so it orders nothing."""
    for each in in_tensors:
        tensor_argument(each)
    return creation.ones(1, 1, dtype=DataType.INT32)


def scalar_div(operand: Tensor, value: Element, reverse_operand: bool = False) -> Tensor:
    return elementwise.div(value, operand) if reverse_operand else elementwise.div(operand, value)
