"""In one dialect `pypto.jit` is this package, and in the other a decorator. Importing it must not hide the latter."""

import sys
from types import ModuleType

from tilewright._dialects.pl.jit import JITFunction, jit
from tilewright._dialects.tensor.jit import jit as _tensor_jit


class _Decorator(ModuleType):
    __call__ = staticmethod(_tensor_jit)


sys.modules[__name__].__class__ = _Decorator
