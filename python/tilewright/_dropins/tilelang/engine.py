"""Compiles a function in order to read the result."""

from tilewright._dialects.tilelang.kernel import lower

__all__ = ["lower"]
