"""Finds what would break on the chip, in the kernels that a program launches."""

from tilewright._check.findings import Finding
from tilewright._check.sessions import check

__all__ = ["Finding", "check"]
