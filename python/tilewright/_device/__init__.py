"""The simulated torch `npu` device.

This module, `capture` and `formats` import no torch, so the dialects can use them with NumPy alone.
Import any other module here only after torch, whose own import loads them all.
"""

from tilewright._device import capture
from tilewright._device.formats import Format, format_of

__all__ = ["Format", "capture", "format_of", "start"]


def start() -> None:
    """Imports torch and adds the device to it, once. Raises `ImportError` if this torch cannot host it."""
    import torch

    try:
        from tilewright._device import internals  # noqa: F401
    except (ImportError, AttributeError) as error:
        raise ImportError(
            f"the simulated npu device is off, because torch {torch.__version__} lacks what it needs "
            f"({error}). Install torch 2.13 or 2.14."
        ) from None
    from tilewright._device import backend

    backend.register()
