"""`pld.tensor`."""

from tilewright._dialects.pl.distributed.collectives import all_to_all as all_to_all
from tilewright._dialects.pl.distributed.collectives import all_to_all_v as all_to_all_v
from tilewright._dialects.pl.distributed.collectives import allgather as allgather
from tilewright._dialects.pl.distributed.collectives import allreduce as allreduce
from tilewright._dialects.pl.distributed.collectives import barrier as barrier
from tilewright._dialects.pl.distributed.collectives import broadcast as broadcast
from tilewright._dialects.pl.distributed.collectives import reduce_scatter as reduce_scatter
from tilewright._dialects.pl.distributed.operations import alloc_window_buffer as alloc_window_buffer
from tilewright._dialects.pl.distributed.operations import get as get
from tilewright._dialects.pl.distributed.operations import put as put
from tilewright._dialects.pl.distributed.operations import remote_store as remote_store
from tilewright._dialects.pl.distributed.operations import window as window
