"""Kernels for several chips, by convention imported as `pld`."""

from tilewright._dialects.pl.distributed.operations import CommCtx as CommCtx
from tilewright._dialects.pl.distributed.operations import DistributedTensor as DistributedTensor
from tilewright._dialects.pl.distributed.operations import NotifyOp as NotifyOp
from tilewright._dialects.pl.distributed.operations import ReduceOp as ReduceOp
from tilewright._dialects.pl.distributed.operations import WaitCmp as WaitCmp
from tilewright._dialects.pl.distributed.operations import alloc_window_buffer as alloc_window_buffer
from tilewright._dialects.pl.distributed.operations import get_comm_ctx as get_comm_ctx
from tilewright._dialects.pl.distributed.operations import nranks as nranks
from tilewright._dialects.pl.distributed.operations import rank as rank
from tilewright._dialects.pl.distributed.operations import remote_load as remote_load
from tilewright._dialects.pl.distributed.operations import remote_store as remote_store
from tilewright._dialects.pl.distributed.operations import window as window
from tilewright._dialects.pl.distributed.operations import world_size as world_size
from tilewright._dialects.pl.enums import AtomicType as AtomicType

from . import system as system
from . import tensor as tensor
from . import tile as tile
