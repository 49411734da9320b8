"""`pld.system`."""

from tilewright._dialects.pl.distributed.operations import defer_wait as defer_wait
from tilewright._dialects.pl.distributed.operations import get_comm_ctx as get_comm_ctx
from tilewright._dialects.pl.distributed.operations import notify as notify
from tilewright._dialects.pl.distributed.operations import nranks as nranks
from tilewright._dialects.pl.distributed.operations import rank as rank
from tilewright._dialects.pl.distributed.operations import wait as wait
from tilewright._dialects.pl.distributed.operations import world_size as world_size
