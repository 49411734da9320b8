"""Half-precision matrix products of npu tensors, in plain torch, so that they can judge a kernel.

On a card, torch and a kernel multiply on the same unit and so sum in the same order. Scripts rely on that, and compare
the two more tightly than one step of bf16. So this follows the order that docs/ir.md gives for `matmul`.
"""

import torch

_RUN = 256


def multiply(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    """`mm` of host tensors that `can_multiply`. oneDNN adds a run's products in order, where MKL regroups them."""
    runs = zip(a.detach().split(_RUN, 1), b.detach().mT.split(_RUN, 1), strict=True)
    products = (torch.nn.functional.linear(*(side.float().to_mkldnn() for side in run)).to_dense() for run in runs)
    total = next(products)
    for product in products:
        total += product
    return total.to(a.dtype)


def can_multiply(a: torch.Tensor, b: torch.Tensor) -> bool:
    agree = a.dim() == b.dim() == 2 and a.shape[1] == b.shape[0] and a.numel() * b.numel() > 0
    return agree and bool(torch.backends.mkldnn.is_available())
