"""Inputs for tests and tuning."""

from tilewright._dialects.tilelang.profiler import TensorSupplyType as TensorSupplyType
from tilewright._dialects.tilelang.profiler import torch_assert_close as torch_assert_close
