"""Compiling and running in one call."""

from tilewright._dialects.pl.compiled import execute_compiled as execute_compiled
from tilewright._dialects.pl.compiled import run as run
from tilewright._dialects.pl.config import DeviceDiagnostics as _DeviceDiagnostics
from tilewright._dialects.pl.config import RunConfig as RunConfig

_DfxOpts = _DeviceDiagnostics
