"""Joining and splitting."""

from tilewright._dialects.tensor.movement import concat, deinterleave, interleave
