"""Descriptions of arguments."""

from tilewright._dialects.pl.specs import ScalarSpec, TensorSpec
