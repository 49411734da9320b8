"""Descriptions of chips."""

from tilewright._dialects.tilelang.hints import Ascend

__all__ = ["Ascend"]
