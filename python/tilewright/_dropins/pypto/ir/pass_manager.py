"""The choice of compiler strategy."""

from tilewright._dialects.pl.enums import OptimizationStrategy as OptimizationStrategy
from tilewright._dialects.pl.enums import PassDumpLevel as PassDumpLevel
