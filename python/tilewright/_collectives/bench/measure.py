"""What each rank does."""

from __future__ import annotations

import importlib
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import torch
import torch.distributed as dist

from tilewright._collectives.bench.kernel_allreduce import kernel_allreduce, symmetric_heap
from tilewright._collectives.bench.patterns import PATTERNS, Exchange, Messages
from tilewright._collectives.bench.plan import BACKENDS, DTYPE_BYTES, Plan

Row = dict[str, float]


class WrongResultError(Exception):
    """Raised on every rank when any rank receives wrong data."""


@contextmanager
def joined(plan: Plan, rank: int, local_rank: int, init_method: str) -> Iterator[torch.device]:
    """Makes this process a rank of the default group, and gives its device."""
    if plan.device == "npu":
        importlib.import_module("torch_npu")
    device = torch.device("cpu")
    if plan.device != "cpu":
        device = torch.device(plan.device, local_rank)
        torch.get_device_module(device).set_device(local_rank)
    dist.init_process_group(BACKENDS[plan.device], init_method, rank=rank, world_size=plan.ranks)
    with symmetric_heap(plan.max_bytes) if plan.kernel else nullcontext():
        yield device
    dist.barrier()
    dist.destroy_process_group()


def measure(plan: Plan, device: torch.device) -> Iterator[Row]:
    """A row for each size. Every rank of the default group calls it, and gets the same rows."""
    for size in plan.sizes:
        data = Messages(size // DTYPE_BYTES[plan.dtype], getattr(torch, plan.dtype), device)
        seconds = _seconds_per_message(plan, size, PATTERNS[plan.benchmark](data), plan.benchmark)
        row: Row = {"size_in_bytes": size}
        if plan.measures_bandwidth:
            row["bandwidth_gbps"] = size / max(seconds) / 1e9
            if plan.benchmark == "mbw-mr":
                row["messages_per_second"] = 1 / max(seconds)
        elif plan.benchmark == "latency":
            row["avg_latency_us"] = seconds[0] * 1e6
        else:
            row["avg_latency_us"] = sum(seconds) / plan.ranks * 1e6
            row["min_latency_us"] = min(seconds) * 1e6
            row["max_latency_us"] = max(seconds) * 1e6
        if plan.kernel:
            with kernel_allreduce(data) as exchange:
                seconds = _seconds_per_message(plan, size, exchange, "the kernel's allreduce")
            row["kernel_latency_us"] = sum(seconds) / plan.ranks * 1e6
        yield row


def _seconds_per_message(plan: Plan, size: int, exchange: Exchange, name: str) -> list[float]:
    """Each rank's mean. Buffers are reset before every iteration and verified after it, off the clock."""
    device = exchange.result.device
    synchronize = torch.get_device_module(device).synchronize
    skip, iterations = plan.repeats(size)
    elapsed, wrong = 0.0, 0
    for iteration in range(skip + iterations):
        exchange.reset()
        synchronize()
        dist.barrier()
        started = time.perf_counter()
        exchange.step(exchange.result)
        synchronize()
        if iteration >= skip:
            elapsed += time.perf_counter() - started
        # Verifying would otherwise take a CPU from a rank that is still being timed.
        dist.barrier()
        wrong += not exchange.is_right()
    mine = torch.tensor([elapsed / iterations / exchange.messages, wrong], dtype=torch.float32, device=device)
    gathered = [torch.empty_like(mine) for _ in range(plan.ranks)]
    dist.all_gather(gathered, mine)
    seconds, failures = torch.stack(gathered).T.tolist()
    if any(failures):
        culprits = ", ".join(f"rank {rank} in {count:.0f}" for rank, count in enumerate(failures) if count)
        raise WrongResultError(
            f"{name} of {size} bytes gave wrong results on {culprits} of {skip + iterations} iterations"
        )
    return list(seconds)
