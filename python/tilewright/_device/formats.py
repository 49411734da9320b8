"""Storage formats. Data is always row-major here; the format is a tag that follows a tensor's storage."""

from __future__ import annotations

from enum import IntEnum
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import torch

_TAG = "_npu_format"


class Format(IntEnum):
    """The numbering of CANN's `aclFormat`."""

    UNDEFINED = -1
    NCHW = 0
    NHWC = 1
    ND = 2
    NC1HWC0 = 3
    FRACTAL_Z = 4
    NC1HWC0_C04 = 12
    HWCN = 16
    NDHWC = 27
    FRACTAL_NZ = 29
    NCDHW = 30
    NDC1HWC0 = 32
    FRACTAL_Z_3D = 33
    NC = 35
    NCL = 47


def format_of(tensor: object) -> Format:
    """The format of a torch tensor. An untagged tensor, and any other array, is `ND`."""
    storage = getattr(tensor, "untyped_storage", None)
    return getattr(storage(), _TAG, Format.ND) if storage else Format.ND


def set_format(tensor: torch.Tensor, storage_format: Format) -> None:
    setattr(tensor.untyped_storage(), _TAG, storage_format)
