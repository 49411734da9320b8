"""`pl.tensor`."""

from tilewright._dialects.pl.namespaces import TENSOR as _NAMES

globals().update(_NAMES)
