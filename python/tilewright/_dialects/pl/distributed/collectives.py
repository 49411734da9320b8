"""Collectives over windows, made of one-sided transfers and barriers. Each leaves its signal as zeros."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from tilewright._dialects.pl import memory, views
from tilewright._dialects.pl.context import require_core
from tilewright._dialects.pl.distributed import domain
from tilewright._dialects.pl.distributed.operations import NotifyOp, ReduceOp, WaitCmp, fetch, notify, push, wait
from tilewright._dialects.pl.values import Scalar, Tensor, as_tensor
from tilewright._errors import KernelError
from tilewright._staging import constant_of, emit, region

_COMBINERS = {ReduceOp.Sum: "add", ReduceOp.Max: "max", ReduceOp.Min: "min", ReduceOp.Prod: "mul"}


@contextmanager
def _each_peer() -> Iterator[Scalar]:
    with views.each_index(domain.size()) as peer, region("if", peer != domain.my_index()):
        yield peer


def _cell_per_rank(name: str, tensor: Tensor) -> Tensor:
    """The tensor as one row, in which a rank's number is its index."""
    require_core()
    cells = constant_of(views.element_count(as_tensor(tensor).shape))
    if tensor.ir_type.dtype != "i32" or (cells is not None and cells < domain.size()):
        raise KernelError(
            f"`{name}` needs an INT32 for each of {domain.size()} ranks, but is {tensor!r}",
            f"make it `[{domain.size()}, 1]` of `pl.INT32`",
        )
    return views.flattened(tensor)


def barrier(signal: Tensor) -> Tensor:
    """Each rank gives every other a credit, and takes one of each back."""
    cells, me = _cell_per_rank("signal", signal), domain.my_index()
    with _each_peer() as peer:
        notify(cells, peer, [0, me], 1, op=NotifyOp.AtomicAdd)
    with _each_peer() as peer:
        wait(cells, [0, peer], 1, cmp=WaitCmp.Ge)
        notify(cells, me, [0, peer], -1, op=NotifyOp.AtomicAdd)
    return signal


def _reduce(part: Tensor, signal: Tensor, op: ReduceOp, first: Any) -> None:
    """Combines every rank's copy of `part` into this rank's, starting from that of the rank `first`."""
    barrier(signal)
    total, theirs = (views.allocate(part.shape, part.ir_type.dtype, "global") for _ in range(2))
    total, theirs = (each.viewed("set_valid", part.valid_shape) for each in (total, theirs))
    fetch(total, part, first)
    with views.each_index(domain.size()) as peer, region("if", peer != first):
        fetch(theirs, part, peer)
        emit(_COMBINERS[ReduceOp(op)], total, theirs, into=total)
    barrier(signal)
    emit("copy", total, into=part)


def allreduce(
    target: Tensor, signal: Tensor | None = None, *, op: ReduceOp = ReduceOp.Sum, mode: str = "mesh", core_num: int = 1
) -> Tensor:
    if mode not in ("mesh", "ring"):
        raise KernelError(f"`allreduce` has no mode {mode!r}", 'use "mesh" or "ring"')
    if signal is None:
        raise KernelError("this `allreduce` needs a signal", "only a host function may leave it out, in mesh mode")
    if core_num != 1:
        raise KernelError("only a host function may set `core_num`", "share the work among cores with `pl.spmd`")
    # In a mesh each rank starts from its own values. A ring gives all ranks the same bits.
    _reduce(as_tensor(target), signal, op, domain.my_index() if mode == "mesh" else 0)
    return target


def reduce_scatter(target: Tensor, signal: Tensor, *, op: ReduceOp = ReduceOp.Sum) -> Tensor:
    me = domain.my_index()
    _reduce(_share("target", target, me), signal, op, me)
    return target


def broadcast(target: Tensor, signal: Tensor, *, root: int) -> Tensor:
    barrier(signal)
    with region("if", domain.my_index() != root):
        fetch(as_tensor(target), target, root)
    # The root may write its window again as soon as it returns.
    barrier(signal)
    return target


def allgather(local_data: Tensor, target: Tensor, signal: Tensor) -> Tensor:
    return _scatter_into(target, signal, lambda peer: as_tensor(local_data))


def all_to_all(input: Tensor, target: Tensor, signal: Tensor) -> Tensor:
    return _scatter_into(target, signal, lambda peer: _share("input", input, peer))


def all_to_all_v(input: Tensor, target: Tensor, signal: Tensor, send_counts: Tensor, recv_counts: Tensor) -> Tensor:
    """Whole shares travel, and `recv_counts` tells how many rows of each hold data."""
    sent, received = _cell_per_rank("send_counts", send_counts), _cell_per_rank("recv_counts", recv_counts)

    def share_for(peer: Scalar) -> Tensor:
        share = _share("input", input, peer)
        count = views.smaller(memory.read(sent, [0, peer]), share.shape[0])
        notify(received, peer, [0, domain.my_index()], count, op=NotifyOp.Set)
        return share

    return _scatter_into(target, signal, share_for)


def _scatter_into(target: Tensor, signal: Tensor, share_for: Callable[[Scalar], Tensor]) -> Tensor:
    mine = _share("target", target, domain.my_index())
    with views.each_index(domain.size()) as peer:
        push(views.with_rank(share_for(peer), mine.rank), mine, peer)
    barrier(signal)
    return target


def _share(name: str, tensor: Tensor, rank: Any) -> Tensor:
    require_core()
    rows = as_tensor(tensor).shape[0]
    if constant_of(rows % domain.size()):
        raise KernelError(
            f"`{name}` has {rows} rows, which {domain.size()} ranks cannot share",
            "give it the same number of rows for each rank",
        )
    return views.band(tensor, 0, rank * (rows // domain.size()), rows // domain.size())


ALL: tuple[Callable[..., Tensor], ...] = (
    all_to_all,
    all_to_all_v,
    allgather,
    allreduce,
    barrier,
    broadcast,
    reduce_scatter,
)


def bind(operation: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments that a call gives, by name."""
    return dict(inspect.signature(operation).bind(*args, **kwargs).arguments)
