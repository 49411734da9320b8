"""The vendor's aids for debugging its compiler, which does not exist here."""

from tilewright._dialects.pl.context import compiler_internal as __getattr__
