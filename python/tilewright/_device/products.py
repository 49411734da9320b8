"""Half-precision matrix products of npu tensors, in plain torch, so that they can judge a kernel.

On a card, torch and a kernel multiply on the same unit and so sum in the same order. Scripts rely on that, and compare
the two more tightly than one step of bf16. So this follows the order that docs/ir.md gives for `matmul`.
"""

import torch

# A pass over the result for each step of the depth is too slow for more.
_MOST_PRODUCTS = 2**26
_MOST_STEPS = 8192


def multiply(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    """`mm` of host tensors that `can_multiply`. Each product of two halves is exact in fp32."""
    total = torch.zeros(a.shape[0], b.shape[1], dtype=torch.float32, device="cpu")
    for column, row in zip(a.detach().mT.float(), b.detach().float(), strict=True):
        total.addr_(column, row)
    return total.to(a.dtype)


def can_multiply(a: torch.Tensor, b: torch.Tensor) -> bool:
    agree = a.dim() == b.dim() == 2 and a.shape[1] == b.shape[0]
    return agree and a.shape[1] <= _MOST_STEPS and 0 < a.numel() * b.shape[1] <= _MOST_PRODUCTS
