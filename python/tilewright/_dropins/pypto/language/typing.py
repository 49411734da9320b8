"""The types of parameters."""

from tilewright._dialects.pl.annotations import RUNTIME, Array, InOut, Out, Scalar, Tensor, Tile, Tuple, dynamic
from tilewright._dialects.pl.values import DynVar
