"""Routing tokens to the experts of a mixture, and back."""

from collections.abc import Sequence

from torch import Tensor

from tilewright._device.operators.arguments import refuse


def npu_moe_token_permute(
    tokens: Tensor, indices: Tensor, num_out_tokens: int | None = None, padded_mode: bool = False
) -> tuple[Tensor, Tensor]:
    """One copy of a token for each of its experts, sorted by expert; and the row where each copy went."""
    refuse("npu_moe_token_permute", padded_mode=padded_mode)
    if indices.shape[0] != tokens.shape[0]:
        raise ValueError(f"indices has {indices.shape[0]} rows, but there are {tokens.shape[0]} tokens")
    experts_per_token = indices.shape[1] if indices.dim() == 2 else 1
    order = indices.flatten().argsort(stable=True)
    sources = order[: num_out_tokens or None] // experts_per_token
    # Widening first makes the backward pass add a token's gradients in fp32.
    wide = tokens.float() if tokens.requires_grad else tokens
    return wide[sources].to(tokens.dtype), order.argsort().int()


def npu_moe_token_unpermute(
    permuted_tokens: Tensor,
    sorted_indices: Tensor,
    probs: Tensor | None = None,
    padded_mode: bool = False,
    restore_shape: Sequence[int] | None = None,
) -> Tensor:
    """Gathers each token's copies and sums them by `probs`. A copy that was dropped counts as zero."""
    refuse("npu_moe_token_unpermute", padded_mode=padded_mode)
    wide = permuted_tokens.float()
    kept = (sorted_indices < len(wide))[:, None]
    copies = wide[sorted_indices.clamp(max=len(wide) - 1)].where(kept, 0)
    if probs is not None:
        copies = (copies.reshape(*probs.shape, -1) * probs.float()[..., None]).sum(1)
    return copies.to(permuted_tokens.dtype)
