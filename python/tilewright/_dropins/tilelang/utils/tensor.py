"""Inputs for tests and tuning."""

from tilewright._dialects.tilelang.profiler import TensorSupplyType, torch_assert_close

__all__ = ["TensorSupplyType", "torch_assert_close"]
