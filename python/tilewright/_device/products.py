"""Half-precision matrix products of npu tensors.

On a card, torch and a kernel multiply on the same unit and sum in the same order. Scripts rely on that, and compare
the two more tightly than one step of bf16. So here torch's products go through the engine too.
"""

import functools

import torch

from tilewright import _core, _runtime


def multiply(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    """`mm` or `bmm` of host tensors whose shapes and dtypes agree."""
    result = torch.empty((*a.shape[:-1], b.shape[-1]), dtype=a.dtype, device="cpu")
    arrays = [_runtime.as_array(each.detach().resolve_neg(), "operand") for each in (a, b, result)]
    _program(arrays[0].dtype, a.dim()).launch(arrays)
    return result


def can_multiply(a: torch.Tensor, b: torch.Tensor, rank: int) -> bool:
    return a.dim() == b.dim() == rank and (*a.shape[:-2], a.shape[-1]) == b.shape[:-1] and a.numel() * b.numel() > 0


@functools.cache
def _program(dtype: str, rank: int) -> _runtime.Program:
    builder = _core.Builder("matmul", _core.Location("", 0))
    a, b, result = (builder.parameter(name, _core.Type(dtype, [None] * rank)) for name in ("a", "b", "result"))
    builder.emit("cast", builder.emit("matmul", a, b, False), into=result, dtype=dtype)
    return _runtime.Program(builder.finish())
