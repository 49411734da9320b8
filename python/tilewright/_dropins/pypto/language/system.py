"""`pl.system`."""

from tilewright._dialects.pl.namespaces import SYSTEM as _NAMES

globals().update(_NAMES)
