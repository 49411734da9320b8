"""Timing and checking of kernels."""

from tilewright._dialects.tilelang.profiler import Profiler as Profiler
from tilewright._dialects.tilelang.profiler import TensorSupplyType as TensorSupplyType
from tilewright._dialects.tilelang.profiler import do_bench as do_bench
