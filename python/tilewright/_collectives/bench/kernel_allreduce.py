"""An allreduce written as a TileLang kernel over `shmem`, as it would be for the chip."""

import importlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import torch.distributed as dist

from tilewright._collectives.bench.patterns import Exchange, Messages

_CHUNK = 4096
_MAX_BLOCKS = 8
# A flag fills the smallest transfer, which is 32 bytes.
_FLAG = 8
_SPARE_HEAP_BYTES = 64 << 20


def _compile(elements: int, chunk: int, cores: int, rank: int, ranks: int, dtype: str) -> Any:
    """Each vector core puts its chunks in every rank's inbox, raises a flag there, and adds up its own inbox."""
    tilelang, T = importlib.import_module("tilelang"), importlib.import_module("tilelang.language")
    chunks = -(-elements // chunk)
    turns = -(-chunks // cores)

    def allreduce(x: Any, inbox: Any, flags: Any) -> None:
        with T.Kernel(cores // 2, is_npu=True) as (block, lane):
            part = T.alloc_ub((chunk,), dtype)
            total = T.alloc_ub((chunk,), dtype)
            flag = T.alloc_ub((_FLAG,), "int32")
            core = block * 2 + lane
            with T.Scope("V"):
                for turn in T.serial(turns):
                    start = (turn * cores + core) * chunk
                    if start < elements:
                        T.copy(x[start], part)
                        for peer in T.serial(ranks):
                            T.shmem_ub_put_nbi(part, inbox, chunk, peer, rank * chunks * chunk + start)
                T.tile.fill(flag, 1)
                T.barrier_all()
                for peer in T.serial(ranks):
                    T.shmem_ub_put_nbi(flag, flags, _FLAG, peer, (rank * cores + core) * _FLAG)
                for peer in T.serial(ranks):
                    T.barrier_all()
                    T.tile.fill(flag, 0)
                    while flag[0] == 0:
                        T.copy(flags[(peer * cores + core) * _FLAG], flag)
                        T.barrier_all()
                    T.tile.fill(flag, 0)
                    T.copy(flag, flags[(peer * cores + core) * _FLAG])
                for turn in T.serial(turns):
                    start = (turn * cores + core) * chunk
                    if start < elements:
                        T.copy(inbox[start], total)
                        for peer in T.serial(1, ranks):
                            T.copy(inbox[peer * chunks * chunk + start], part)
                            T.tile.add(total, total, part)
                        T.copy(total, x[start])

    allreduce.__annotations__ = {
        "x": T.Tensor((elements,), dtype),
        "inbox": T.Tensor((ranks * chunks * chunk,), dtype),
        "flags": T.Tensor((ranks * cores * _FLAG,), "int32"),
    }
    return tilelang.compile(T.prim_func(allreduce), pass_configs={tilelang.PassConfigKey.TL_ASCEND_AUTO_SYNC: True})


@contextmanager
def symmetric_heap(max_bytes: int) -> Iterator[None]:
    shmem = importlib.import_module("shmem")
    attributes = shmem.InitAttr()
    attributes.my_rank, attributes.n_ranks = dist.get_rank(), dist.get_world_size()
    attributes.local_mem_size = attributes.n_ranks * max_bytes + _SPARE_HEAP_BYTES
    # The port after torch.distributed's.
    master, port = os.environ.get("MASTER_ADDR", "127.0.0.1"), int(os.environ.get("MASTER_PORT", 29500)) + 1
    attributes.ip_port = f"tcp://{master}:{port}"
    attributes.option_attr.data_op_engine_type = shmem.OpEngineType.MTE
    status = shmem.set_conf_store_tls(False, "") or shmem.aclshmem_init(attributes)
    if status:
        raise RuntimeError(f"shmem did not start: it gave the status {status}")
    yield
    shmem.aclshmem_finialize()


@contextmanager
def kernel_allreduce(data: Messages) -> Iterator[Exchange]:
    """The kernel relies on a barrier between calls, which keeps a rank from refilling an inbox that is in use."""
    shmem = importlib.import_module("shmem")
    rank, ranks = dist.get_rank(), dist.get_world_size()
    chunk = min(_CHUNK, -(-data.elements // 16) * 16)
    chunks = -(-data.elements // chunk)
    cores = 2 * min(_MAX_BLOCKS, -(-chunks // 2))
    kernel = _compile(data.elements, chunk, cores, rank, ranks, str(data.dtype).removeprefix("torch."))
    windows = [
        shmem.aclshmem_create_tensor([size], dtype=dtype, device_id=data.device.index).zero_()
        for size, dtype in ((ranks * chunks * chunk, data.dtype), (ranks * cores * _FLAG, torch.int32))
    ]
    yield Exchange(lambda result: kernel(result, *windows), data.summed(), data.of(rank)[0])
    for each in windows:
        shmem.aclshmem_free_tensor(each)
