"""Errors of code generation."""

from tilewright._dialects.pl.specialise import PartialCodegenError as PartialCodegenError
