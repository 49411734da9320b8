"""The parts of upstream's native module that scripts use."""

from tilewright._dialects.tensor.enums import ReLuType as ConvReLuType
from tilewright._dialects.tensor.jit import last_compile_seconds as GetCompilerMonitorTotalElapsed
from tilewright._dialects.tensor.primitives import scalar_div as ScalarDivS
from tilewright._dialects.tensor.scalar import Element
from tilewright._dialects.tensor.tiling import TileL0Info, TileL1Info

from .enum import *
