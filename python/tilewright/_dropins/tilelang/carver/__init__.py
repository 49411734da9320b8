"""Tile sizes worth trying."""

from tilewright._dialects.tilelang.hints import Ascend as Ascend
from tilewright._dialects.tilelang.hints import MatmulTemplate as MatmulTemplate
