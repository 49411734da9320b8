"""Timing and checking of kernels."""

from tilewright._dialects.tilelang.profiler import Profiler, TensorSupplyType, do_bench

__all__ = ["Profiler", "TensorSupplyType", "do_bench"]
