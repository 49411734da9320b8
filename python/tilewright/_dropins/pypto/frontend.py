"""The tensor dialect's decorators."""

from tilewright._dialects.tensor.jit import function, jit
from tilewright._dialects.tensor.scalar import dynamic
