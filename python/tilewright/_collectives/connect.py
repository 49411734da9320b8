"""Makes a process group: on the heap if its ranks share a host, and on Gloo if they do not."""

from __future__ import annotations

import json
import os
import uuid
from typing import Any

from torch._C._distributed_c10d import PrefixStore, Store

from tilewright import _ranks
from tilewright._collectives import heap_transport
from tilewright._collectives.endpoint import Endpoint, Members
from tilewright._collectives.gloo_transport import GlooTransport
from tilewright._collectives.group import Group
from tilewright._collectives.transport import Transport
from tilewright._collectives.windows import Windows
from tilewright._errors import user_facing
from tilewright._ranks.worlds import host

# The default group's, if it is on the heap. Sub-groups share it, so that a deadlock between groups is seen.
_default_endpoint: Endpoint | None = None
os.register_at_fork(after_in_child=lambda: globals().update(_default_endpoint=None))


@user_facing
def create_group(request: Any) -> Group:
    """`request` is what torch gives a backend with the extended interface."""
    me, size = request.group_rank, request.group_size
    # A store outlives `destroy_process_group`, and the next group may have the same name.
    generation = (request.store.add("hccl/arrivals", 1) - 1) // size
    store = PrefixStore(f"hccl/{generation}", request.store)
    is_default = not request.global_ranks_in_group
    in_world = request.global_ranks_in_group or range(size)
    hosts, keys = zip(*_share(store, "host", me, size, (host(), uuid.uuid4().hex)), strict=True)
    transport: Transport
    if len(set(hosts)) > 1:
        transport = GlooTransport(store, me, in_world, request.timeout)
    elif is_default or _default_endpoint is None:
        transport = _on_new_world(store, request, keys[0], is_default)
    else:
        members = _members(store, request, _default_endpoint, in_world)
        transport = heap_transport.HeapTransport(members, release=lambda: None)
    windows = Windows(keys[0] if len(set(hosts)) == 1 else None, me, size, lambda: transport.barrier(None))
    return Group(me, size, transport, windows)


def _on_new_world(store: Store, request: Any, key: str, is_default: bool) -> Transport:
    global _default_endpoint
    endpoint = Endpoint(key, request.group_rank, request.group_size)
    if is_default:
        _default_endpoint = endpoint

    def release() -> None:
        global _default_endpoint
        if _default_endpoint is endpoint:
            _default_endpoint = None
        _ranks.leave(endpoint.rank)

    return heap_transport.HeapTransport(_members(store, request, endpoint, range(request.group_size)), release)


def _members(store: Store, request: Any, endpoint: Endpoint, in_world: Any) -> Members:
    # Ranks belong to different sub-groups, so their offsets differ.
    offset = endpoint.rank.allocate(heap_transport.heap_bytes(request.group_size))
    offsets = _share(store, "offset", request.group_rank, request.group_size, offset)
    return Members(endpoint, request.group_rank, in_world, offsets, request.timeout.total_seconds())


def _share(store: Store, topic: str, me: int, size: int, fact: object) -> list[Any]:
    """Every member's fact."""
    store.set(f"{topic}/{me}", json.dumps(fact))
    return [json.loads(store.get(f"{topic}/{member}")) for member in range(size)]
