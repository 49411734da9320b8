"""Compiles kernels."""

from tilewright._dialects.tilelang.jit import jit
from tilewright._dialects.tilelang.kernel import JITKernel

__all__ = ["JITKernel", "compile", "jit"]

compile = JITKernel
