"""Which chip kernels are compiled for."""

from tilewright._dialects.tilelang.options import determine_platform

__all__ = ["check_npu_availability", "determine_platform"]


def check_npu_availability() -> bool:
    """The simulated device is always there."""
    return True
