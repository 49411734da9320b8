"""The few parts of TVM that kernels use."""

from tilewright._dialects.tilelang.dtypes import DataType

from . import tir

__all__ = ["DataType", "tir"]
