"""Programs for several chips."""

from tilewright._dialects.pl.distributed.compiled import DistributedCompiledProgram as DistributedCompiledProgram
from tilewright._dialects.pl.distributed.compiled import DistributedConfig as DistributedConfig
