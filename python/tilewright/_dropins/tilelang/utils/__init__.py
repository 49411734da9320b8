"""Inputs for tests and tuning."""

from tilewright._dialects.tilelang.profiler import TensorSupplyType, torch_assert_close

from . import target

__all__ = ["TensorSupplyType", "target", "torch_assert_close"]
