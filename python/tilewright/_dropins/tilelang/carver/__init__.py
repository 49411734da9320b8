"""Tile sizes worth trying."""

from tilewright._dialects.tilelang.hints import Ascend, MatmulTemplate

__all__ = ["Ascend", "MatmulTemplate"]
