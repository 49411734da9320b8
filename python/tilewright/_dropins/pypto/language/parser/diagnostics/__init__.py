"""Mistakes in kernels."""

from .exceptions import *
