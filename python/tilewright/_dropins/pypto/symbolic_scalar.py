"""Run-time integers."""

from tilewright._dialects.tensor.scalar import SymbolicScalar, SymInt
