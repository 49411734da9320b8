"""Quantization."""

from tilewright._dialects.tensor.quantization import dequantize, quant_mx, quantize
