"""`pl.optimizations`."""

from tilewright._dialects.pl.namespaces import OPTIMIZATIONS as _NAMES

globals().update(_NAMES)
