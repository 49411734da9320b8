"""The exchange that each benchmark times, and the result that it must give."""

from __future__ import annotations

import functools
import time
from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.distributed as dist

_WINDOW = 64
_WINDOW_BYTES = 64 << 20


@dataclass(frozen=True)
class Messages:
    """Data that every rank can work out for every other."""

    elements: int
    dtype: torch.dtype
    device: torch.device

    def of(self, rank: int, count: int = 1) -> torch.Tensor:
        """`count` messages, one in each row. They are small whole numbers, whose sums are exact in every dtype."""
        limit = max(127 // dist.get_world_size(), 2)
        generator = torch.Generator().manual_seed(rank)
        values = torch.randint(1, limit + 1, (count, self.elements), generator=generator, dtype=torch.int8)
        return values.to(self.dtype).to(self.device)

    def of_all(self, count: int = 1, row: int = 0) -> torch.Tensor:
        """One message of each rank."""
        return torch.stack([self.of(rank, count)[row].clone() for rank in range(dist.get_world_size())])

    def summed(self, count: int = 1, row: int = 0) -> torch.Tensor:
        return functools.reduce(torch.add, (self.of(rank, count)[row] for rank in range(dist.get_world_size())))

    @property
    def window(self) -> int:
        """How many are in flight at once. Each has a buffer of its own, so that each can be verified."""
        return max(1, min(_WINDOW, _WINDOW_BYTES // max(1, self.elements * self.dtype.itemsize)))


class Exchange:
    """One iteration. `step(result)` turns `initial`, which is zeros unless given, into `expected`."""

    def __init__(
        self,
        step: Callable[[torch.Tensor], object],
        expected: torch.Tensor,
        initial: torch.Tensor | None = None,
        messages: int = 1,
    ) -> None:
        self.step = step
        self.messages = messages
        self.result = torch.empty_like(expected)
        self._expected = expected
        self._initial = initial

    def reset(self) -> None:
        if self._initial is None:
            self.result.zero_()
        else:
            self.result.copy_(self._initial)

    def is_right(self) -> bool:
        return torch.equal(self.result, self._expected)


def latency(data: Messages) -> Exchange:
    rank = dist.get_rank()
    sent = data.of(rank, data.window).unbind()

    def ping_pong(_: torch.Tensor) -> None:
        for outgoing, incoming in zip(sent, received, strict=True):
            if rank == 0:
                dist.send(outgoing, 1)
            dist.recv(incoming, 1 - rank)
            if rank == 1:
                dist.send(outgoing, 0)

    exchange = Exchange(ping_pong, data.of(1 - rank, data.window), messages=2 * data.window)
    received = exchange.result.unbind()
    return exchange


def _streams(data: Messages, both_ways: bool) -> Exchange:
    """Each rank of the lower half sends a window of messages to its partner in the upper half."""
    rank, pairs = dist.get_rank(), dist.get_world_size() // 2
    partner = (rank + pairs) % (2 * pairs)
    sends, receives = both_ways or rank < pairs, both_ways or rank >= pairs
    receipt = torch.zeros(1, device=data.device)

    def stream(_: torch.Tensor) -> None:
        for request in dist.batch_isend_irecv(transfers):
            request.wait()
        # A send may return while its message is still on the way.
        if rank < pairs:
            dist.recv(receipt, partner)
        else:
            dist.send(receipt, partner)

    exchange = Exchange(
        stream, data.of(partner, data.window * receives), messages=data.window * pairs * (1 + both_ways)
    )
    transfers = [dist.P2POp(dist.irecv, each, partner) for each in exchange.result]
    transfers += [dist.P2POp(dist.isend, each, partner) for each in data.of(rank, data.window * sends)]
    return exchange


def allreduce(data: Messages) -> Exchange:
    return Exchange(dist.all_reduce, data.summed(), data.of(dist.get_rank())[0])


def allgather(data: Messages) -> Exchange:
    mine = data.of(dist.get_rank())[0]
    exchange = Exchange(lambda _: dist.all_gather(rows, mine), data.of_all())
    rows = list(exchange.result)
    return exchange


def alltoall(data: Messages) -> Exchange:
    rank, ranks = dist.get_rank(), dist.get_world_size()
    mine = data.of(rank, ranks)
    return Exchange(lambda result: dist.all_to_all_single(result, mine), data.of_all(ranks, rank))


def broadcast(data: Messages) -> Exchange:
    message = data.of(0)[0]
    return Exchange(lambda result: dist.broadcast(result, 0), message, None if dist.get_rank() else message)


def reducescatter(data: Messages) -> Exchange:
    rank, ranks = dist.get_rank(), dist.get_world_size()
    mine = list(data.of(rank, ranks))
    return Exchange(lambda result: dist.reduce_scatter(result, mine), data.summed(ranks, rank))


class Barrier(Exchange):
    """A barrier has no data to verify, so each rank is late once, and no other may leave before it arrives."""

    _LATE_SECONDS = 0.02

    def __init__(self, data: Messages) -> None:
        super().__init__(lambda _: dist.barrier(), data.of(0))
        self._held = True
        for late in range(dist.get_world_size()):
            started = time.perf_counter()
            # No rank finishes this before every rank has read its clock.
            token = torch.zeros(1, device=data.device)
            dist.all_reduce(token)
            token.item()
            if late == dist.get_rank():
                time.sleep(self._LATE_SECONDS)
            dist.barrier()
            self._held &= time.perf_counter() - started >= self._LATE_SECONDS

    def is_right(self) -> bool:
        return self._held


Pattern = Callable[[Messages], Exchange]

PATTERNS: dict[str, Pattern] = {
    "latency": latency,
    "bandwidth": functools.partial(_streams, both_ways=False),
    "bibw": functools.partial(_streams, both_ways=True),
    "mbw-mr": functools.partial(_streams, both_ways=False),
    "allreduce": allreduce,
    "allgather": allgather,
    "alltoall": alltoall,
    "broadcast": broadcast,
    "reducescatter": reducescatter,
    "barrier": Barrier,
}
