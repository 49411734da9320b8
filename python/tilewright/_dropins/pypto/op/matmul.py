"""Matrix products."""

from tilewright._dialects.tensor.matrices import matmul, scaled_mm
