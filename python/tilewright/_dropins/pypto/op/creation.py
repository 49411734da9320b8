"""New tensors."""

from tilewright._dialects.tensor.creation import arange, full, ones, zeros
