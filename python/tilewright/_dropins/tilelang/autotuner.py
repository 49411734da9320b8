"""Chooses among configurations of a kernel."""

from tilewright._dialects.tilelang.tuning import AutoTuner as AutoTuner
from tilewright._dialects.tilelang.tuning import autotune as autotune
from tilewright._dialects.tilelang.tuning import get_autotune_inputs as get_autotune_inputs
from tilewright._dialects.tilelang.tuning import set_autotune_inputs as set_autotune_inputs
