"""The names that scripts take from the vendor's native module."""

import sys

from tilewright._dialects.pypto_dtypes import DataType

from . import backend, ir, passes

# Lets the three be imported as if they were its submodules.
__path__: list[str] = []
sys.modules.update({f"{__name__}.backend": backend, f"{__name__}.ir": ir, f"{__name__}.passes": passes})
