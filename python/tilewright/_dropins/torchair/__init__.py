"""`torchair`, the vendor's `torch.compile` backend. Here the traced graph runs as it stands."""

# ruff: noqa: E402
from tilewright import _device

_device.start()

from tilewright._device.compiler import CompilerConfig, get_npu_backend

from . import configs

__all__ = ["CompilerConfig", "configs", "get_npu_backend"]
