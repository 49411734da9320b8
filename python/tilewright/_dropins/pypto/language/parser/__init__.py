"""The decorators, and programs from text."""

from tilewright._dialects.pl.functions import function, inline, program
from tilewright._dialects.pl.text import loads, loads_program, parse, parse_program

from . import diagnostics
