"""The simulated chip."""

from tilewright._dialects.tensor.options import platform
