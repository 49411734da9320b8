"""Convolution."""

from tilewright._dialects.tensor.matrices import conv
