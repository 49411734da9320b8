"""The Ascend chip."""

from tilewright._dialects.tilelang.hints import Ascend

__all__ = ["Ascend"]
