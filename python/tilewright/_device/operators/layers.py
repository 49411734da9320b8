"""Activations, norms, rotary embedding and loss."""

import torch
from torch import Tensor
from torch.nn import functional

from tilewright._device.operators.arguments import check_choice, refuse


def npu_gelu(input: Tensor, approximate: str = "none") -> Tensor:
    return functional.gelu(input.float(), approximate=approximate).to(input.dtype)


def npu_gelu_backward(grad_output: Tensor, input: Tensor, *, approximate: str = "none") -> Tensor:
    grad: Tensor = torch.ops.aten.gelu_backward(grad_output.float(), input.float(), approximate=approximate)
    return grad.to(input.dtype)


def npu_swiglu(input: Tensor, dim: int = -1) -> Tensor:
    gate, linear = _halves(input.float(), dim)
    return (functional.silu(gate) * linear).to(input.dtype)


def npu_swiglu_backward(grad_output: Tensor, input: Tensor, dim: int = -1) -> Tensor:
    gate, linear = _halves(input.float(), dim)
    # The chip's operator takes the gradient's shape from `input`, and ignores any elements beyond.
    grad_output = grad_output.flatten()[: gate.numel()].view(gate.shape)
    sigmoid = gate.sigmoid()
    grad_gate = grad_output * linear * sigmoid * (1 + gate * (1 - sigmoid))
    return torch.cat([grad_gate, grad_output * gate * sigmoid], dim).to(input.dtype)


def npu_rms_norm(input: Tensor, gamma: Tensor, epsilon: float = 1e-6) -> tuple[Tensor, Tensor]:
    """The norm over `gamma`'s axes, and the reciprocal root mean square in fp32."""
    wide = input.float()
    reciprocal = (wide.square().mean(tuple(range(-gamma.dim(), 0)), keepdim=True) + epsilon).rsqrt()
    return (wide * reciprocal * gamma).to(input.dtype), reciprocal


def npu_add_rms_norm(x1: Tensor, x2: Tensor, gamma: Tensor, epsilon: float = 1e-6) -> tuple[Tensor, Tensor, Tensor]:
    total = x1.float() + x2
    normed, reciprocal = npu_rms_norm(total, gamma, epsilon)
    return normed.to(x1.dtype), reciprocal, total.to(x1.dtype)


def npu_rotary_mul(
    input: Tensor, r1: Tensor, r2: Tensor, rotary_mode: str = "half", rotate: Tensor | None = None
) -> Tensor:
    """`input * r1 + rotated(input) * r2`, where `r1` holds cosines and `r2` sines."""
    check_choice("rotary_mode", rotary_mode, ("half", "interleave"))
    wide = input.float()
    if rotate is not None:
        rotated = wide @ rotate.float()
    elif rotary_mode == "half":
        low, high = _halves(wide, -1)
        rotated = torch.cat([-high, low], -1)
    else:
        even, odd = wide.reshape(*wide.shape[:-1], -1, 2).unbind(-1)
        rotated = torch.stack([-odd, even], -1).flatten(-2)
    return (wide * r1 + rotated * r2).to(input.dtype)


def npu_cross_entropy_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    reduction: str = "mean",
    ignore_index: int = -100,
    label_smoothing: float = 0.0,
    lse_square_scale_for_zloss: float = 0.0,
    return_zloss: bool = False,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The loss, the log-probabilities and two empty tensors, which the vendor reserves for a z-loss."""
    refuse(
        "npu_cross_entropy_loss", lse_square_scale_for_zloss=lse_square_scale_for_zloss != 0, return_zloss=return_zloss
    )
    wide = input.float()
    loss = functional.cross_entropy(
        wide, target.long(), weight, ignore_index=ignore_index, reduction=reduction, label_smoothing=label_smoothing
    )
    log_probabilities = wide.log_softmax(-1).to(input.dtype)
    return loss.reshape(-1).to(input.dtype), log_probabilities, input.new_empty(0), input.new_empty(0)


def _halves(tensor: Tensor, dim: int) -> tuple[Tensor, ...]:
    if tensor.shape[dim] % 2:
        raise ValueError(f"axis {dim} is split in two, so its length must be even, not {tensor.shape[dim]}")
    return tensor.chunk(2, dim)
