"""`pl.tile`."""

from tilewright._dialects.pl.namespaces import TILE as _NAMES

globals().update(_NAMES)
