"""`pl.array`."""

from tilewright._dialects.pl.namespaces import ARRAY as _NAMES

globals().update(_NAMES)
