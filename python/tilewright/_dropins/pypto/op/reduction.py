"""Reductions."""

from tilewright._dialects.tensor.elementwise import maximum, minimum
from tilewright._dialects.tensor.reductions import amax, amin, argmax, argmin, prod, sum
