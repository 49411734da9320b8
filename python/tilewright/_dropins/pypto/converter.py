"""Tensors from torch."""

from tilewright._dialects.tensor.tracing import from_torch
