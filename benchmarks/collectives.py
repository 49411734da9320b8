"""The `hccl` backend beside Gloo, between two processes."""

import multiprocessing
import os
import statistics
import tempfile
import time
from collections.abc import Iterator
from multiprocessing.queues import SimpleQueue

import torch
import torch.distributed as dist
from harness import Row, speed_row

TITLE = "Collectives, 2 ranks"
# The size, its name, the calls in a burst, and the target.
CASES = [(1 << 10, "1 KiB", 200, 5), (16 << 20, "16 MiB", 4, 2)]
BURSTS = 10


def median_seconds(size: int, calls: int, gloo: dist.ProcessGroup) -> list[float]:
    """For hccl and for Gloo. Ranks must make the same calls, so the bursts are counted and not timed."""
    contenders = [(None, "npu"), (gloo, "cpu")]
    samples: list[list[float]] = [[], []]
    for _ in range(BURSTS):
        for (group, device), times in zip(contenders, samples, strict=True):
            values = torch.full((size // 4,), dist.get_rank() + 1.0, device=device)
            dist.all_reduce(values, group=group)
            assert bool((values == 3).all())
            values.zero_()
            dist.barrier()
            for _ in range(calls):
                start = time.perf_counter()
                dist.all_reduce(values, group=group)
                times.append(time.perf_counter() - start)
    return [statistics.median(times) for times in samples]


def serve(rank: int, store: str, results: "SimpleQueue[list[list[float]]]") -> None:
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    dist.init_process_group("hccl", store, rank=rank, world_size=2)
    gloo = dist.new_group(backend="gloo")
    measured = [median_seconds(size, calls, gloo) for size, _, calls, _ in CASES]
    if rank == 0:
        results.put(measured)
    dist.destroy_process_group()


def rows() -> Iterator[Row]:
    results = multiprocessing.get_context("fork").SimpleQueue()
    with tempfile.TemporaryDirectory() as directory:
        torch.multiprocessing.start_processes(serve, (f"file://{directory}/store", results), 2, start_method="fork")
    for (_, name, _, target), (ours, theirs) in zip(CASES, results.get(), strict=True):
        yield speed_row(f"fp32 allreduce of {name}", ours, "Gloo", theirs, target)
