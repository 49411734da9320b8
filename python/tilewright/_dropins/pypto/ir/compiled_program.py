"""The result of compiling."""

from tilewright._dialects.pl.compiled import CompiledProgram as CompiledProgram
