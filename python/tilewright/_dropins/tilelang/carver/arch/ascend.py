"""The Ascend chip."""

from tilewright._dialects.tilelang.hints import Ascend as Ascend
