"""Runs Ascend kernels on any CPU."""
