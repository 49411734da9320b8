"""The simulated torch `npu` device.

This module, `capture` and `formats` import no torch, so the dialects can use them with NumPy alone.
"""

from tilewright._device import capture
from tilewright._device.formats import Format, format_of

__all__ = ["Format", "capture", "format_of"]
