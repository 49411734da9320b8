"""`torch_npu`, on the simulated device."""

import sys

import torch

from tilewright import _device

_device.start()

from tilewright._device import Format, npu  # noqa: E402
from tilewright._device.operators.layout import get_npu_format, npu_format_cast, npu_format_cast_  # noqa: E402

__all__ = ["Format", "get_npu_format", "npu", "npu_format_cast", "npu_format_cast_"]
# Each release of the vendor's module bears the number of the torch that it extends.
__version__ = torch.__version__.partition("+")[0]

sys.modules[f"{__name__}.npu"] = npu
