"""Which chip kernels are compiled for."""

from tilewright._dialects.tilelang.options import determine_platform

__all__ = ["determine_platform"]
