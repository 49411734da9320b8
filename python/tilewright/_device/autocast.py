"""`torch.autocast("npu")`: products run in the lower precision, and the operators that need range in fp32."""

import functools
from typing import Any

import torch

from tilewright._device import internals
from tilewright._device.dispatch import aten_operator

_LOWER_PRECISION = (
    *("mm", "bmm", "mv", "addmm", "addmv", "addbmm", "baddbmm", "matmul", "linear", "einsum"),
    *("conv1d", "conv2d", "conv3d", "convolution", "scaled_dot_product_attention"),
)
_FULL_PRECISION = (
    *("exp", "expm1", "log", "log1p", "log2", "log10", "reciprocal", "rsqrt", "softplus"),
    *("pow.Tensor_Scalar", "pow.Tensor_Tensor", "softmax.int", "log_softmax.int", "logsumexp"),
    *("sum", "sum.dim_IntList", "cumsum", "prod", "layer_norm", "group_norm"),
    *("nll_loss", "mse_loss", "l1_loss", "smooth_l1_loss", "kl_div", "binary_cross_entropy_with_logits"),
)


def register(aten: torch.library.Library, every_namespace: torch.library.Library) -> None:
    every_namespace.fallback(torch.library.fallthrough_kernel, "AutocastPrivateUse1")
    for name in (*_LOWER_PRECISION, *_FULL_PRECISION):
        aten.impl(name, functools.partial(_run_cast, name), "AutocastPrivateUse1")
    internals.hide_from_compiler(_run_cast)


def _run_cast(name: str, /, *args: Any, **kwargs: Any) -> Any:
    dtype = torch.get_autocast_dtype("npu") if name in _LOWER_PRECISION else torch.float32

    def cast(value: Any) -> Any:
        if isinstance(value, list):
            return [cast(item) for item in value]
        if isinstance(value, torch.Tensor) and value.is_floating_point() and value.dtype != torch.float64:
            return value.to(dtype)
        return value

    with internals.no_autocast():
        return aten_operator(name)(*map(cast, args), **kwargs)
