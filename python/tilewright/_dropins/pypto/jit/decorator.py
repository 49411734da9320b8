"""`pl.jit`."""

from tilewright._dialects.pl.jit import JITFunction, jit
