"""Random numbers."""

from tilewright._dialects.tensor.creation import normal, uniform
