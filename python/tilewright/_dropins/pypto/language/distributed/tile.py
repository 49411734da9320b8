"""`pld.tile`."""

from tilewright._dialects.pl.distributed.operations import remote_load as remote_load
from tilewright._dialects.pl.distributed.operations import remote_store_tile as _remote_store

remote_store = _remote_store
