"""`pl.prefetch`."""

from tilewright._dialects.pl.namespaces import PREFETCH as _NAMES

globals().update(_NAMES)
