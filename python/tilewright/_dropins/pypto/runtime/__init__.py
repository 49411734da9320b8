"""Launching kernels, in both dialects."""
