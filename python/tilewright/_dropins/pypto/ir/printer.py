"""Programs as text."""

from tilewright._dialects.pl.text import python_print as python_print
