"""Chooses among configurations of a kernel."""

from tilewright._dialects.tilelang.tuning import AutoTuner, autotune, get_autotune_inputs, set_autotune_inputs

__all__ = ["AutoTuner", "autotune", "get_autotune_inputs", "set_autotune_inputs"]
