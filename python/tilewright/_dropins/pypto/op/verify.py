"""Aids to debugging."""

from tilewright._dialects.tensor.debugging import pass_verify_print, pass_verify_save
