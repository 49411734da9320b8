"""The `hccl` process group. Its methods have the names and arguments that torch calls them with."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import torch
import torch.distributed as dist

from tilewright._collectives.heap_transport import COMBINERS
from tilewright._collectives.transport import COLLECTIVE_TAG, Transport
from tilewright._collectives.windows import Windows
from tilewright._collectives.work import Work
from tilewright._device import capture, internals
from tilewright._errors import KernelError, also_caught_as, user_facing

Tensors = Sequence[torch.Tensor]

_OP_NAMES = {kind: name for name, kind in dist.ReduceOp.RedOpType.__members__.items()}


class _Buffers:
    """Contiguous CPU tensors that stand for the arguments of one call. They are the same memory where they can be."""

    def __init__(self) -> None:
        self._copies: list[tuple[torch.Tensor, torch.Tensor]] = []

    def read(self, tensor: torch.Tensor) -> torch.Tensor:
        if tensor.layout is not torch.strided or tensor.is_meta:
            raise KernelError("hccl moves only dense tensors that hold data", "convert it with `to_dense()`")
        host = internals.on_host(tensor)
        return host if _is_plain(host) else host.resolve_conj().resolve_neg().contiguous()

    def written(self, tensor: torch.Tensor) -> torch.Tensor:
        buffer = self.read(tensor)
        if not _is_plain(tensor):
            self._copies.append((internals.on_host(tensor), buffer))
        return buffer

    def write_back(self) -> None:
        for tensor, buffer in self._copies:
            tensor.copy_(buffer)


def _is_plain(tensor: torch.Tensor) -> bool:
    return tensor.is_contiguous() and not (tensor.is_conj() or tensor.is_neg())


def _collective(method: Callable[..., None]) -> Any:
    """A collective is over when its call returns, or is recorded if a graph is being captured.

    The method takes the call's buffers ahead of torch's arguments, of which the first are the results.
    """

    def run(group: Group, *args: Any, **kwargs: Any) -> None:
        group.require_usable()
        buffers = _Buffers()
        method(group, buffers, *args, **kwargs)
        buffers.write_back()

    @user_facing
    @functools.wraps(method)
    def call(group: Group, *args: Any, **kwargs: Any) -> Work:
        recorder = capture.active()
        if recorder is None:
            run(group, *args, **kwargs)
        else:
            recorder.record(functools.partial(run, group, *args, **kwargs))
        results = args[0] if args else []
        return Work([results] if isinstance(results, torch.Tensor) else results)

    return call


class Group(dist.ProcessGroup):
    supports_splitting = False

    def __init__(self, me: int, size: int, transport: Transport, windows: Windows) -> None:
        super().__init__(me, size)  # type: ignore[call-arg]
        self._me = me
        self._size = size
        self._transport = transport
        self._windows = windows
        self._process: int | None = os.getpid()
        self._name = self._description = ""

    def require_usable(self) -> None:
        if self._process != os.getpid():
            raise KernelError(
                "this process group has been destroyed, or was made before this process was forked",
                "call `init_process_group` in each rank",
            )

    def shutdown(self) -> None:
        if self._process == os.getpid():
            self._process = None
            self._windows.close()
            self._transport.close()

    abort = shutdown

    def getBackendName(self) -> str:
        return "hccl"

    def getGroupName(self) -> str:
        return self._name

    def setGroupName(self, name: str) -> None:
        self._name = name

    def getGroupDesc(self) -> str:
        return self._description

    def setGroupDesc(self, description: str) -> None:
        self._description = description

    def _get_backend(self, device: torch.device) -> Any:
        return self

    def get_hccl_comm_name(self, rank: int, init_comm: bool = True) -> str:
        """The name by which a kernel refers to this group."""
        name = f"group_name_{self._name}"
        self._windows.publish(name)
        return name

    @_collective
    def barrier(self, buffers: _Buffers, opts: Any = None) -> None:
        seconds = opts.timeout.total_seconds() if opts else 0
        self._transport.barrier(seconds if seconds > 0 else None)

    @_collective
    def broadcast(self, buffers: _Buffers, tensors: Tensors, opts: Any) -> None:
        for tensor in tensors:
            self._transport.broadcast(buffers.written(tensor), self._member(opts.rootRank))

    @_collective
    def allreduce(self, buffers: _Buffers, tensors: Tensors, opts: Any = None) -> None:
        for tensor in tensors:
            self._reduce(self._transport.all_reduce, opts, buffers.written(tensor))

    allreduce_coalesced = allreduce

    @_collective
    def reduce(self, buffers: _Buffers, tensors: Tensors, opts: Any) -> None:
        is_root = self._member(opts.rootRank) == self._me
        for tensor in tensors:
            result = buffers.written(tensor) if is_root else buffers.read(tensor).clone()
            self._reduce(self._transport.all_reduce, opts, result)

    @_collective
    def reduce_scatter(self, buffers: _Buffers, outputs: Tensors, inputs: Sequence[Tensors], opts: Any = None) -> None:
        for output, parts in zip(outputs, inputs, strict=True):
            self._reduce_scatter(buffers.written(output), list(map(buffers.read, parts)), opts)

    @_collective
    def reduce_scatter_single_coalesced(
        self, buffers: _Buffers, outputs: Tensors, inputs: Tensors, opts: Any = None
    ) -> None:
        for output, whole in zip(outputs, inputs, strict=True):
            parts = self._split("reduce_scatter", buffers.read(whole), output)
            self._reduce_scatter(buffers.written(output), parts, opts)

    def reduce_scatter_single(self, output: torch.Tensor, whole: torch.Tensor, opts: Any = None) -> Any:
        return self.reduce_scatter_single_coalesced([output], [whole], opts)

    @_collective
    def allgather(self, buffers: _Buffers, outputs: Sequence[Tensors], inputs: Tensors, opts: Any = None) -> None:
        for parts, mine in zip(outputs, inputs, strict=True):
            self._all_gather(list(map(buffers.written, parts)), buffers.read(mine))

    @_collective
    def all_gather_single_coalesced(
        self, buffers: _Buffers, outputs: Tensors, inputs: Tensors, opts: Any = None
    ) -> None:
        for whole, mine in zip(outputs, inputs, strict=True):
            self._all_gather(self._split("all_gather", buffers.written(whole), mine), buffers.read(mine))

    def all_gather_single(self, whole: torch.Tensor, mine: torch.Tensor, opts: Any = None) -> Any:
        return self.all_gather_single_coalesced([whole], [mine], opts)

    @_collective
    def gather(self, buffers: _Buffers, outputs: Sequence[Tensors], inputs: Tensors, opts: Any) -> None:
        root = self._member(opts.rootRank)
        incoming = self._by_rank("gather", map(buffers.written, outputs[0])) if root == self._me else {}
        self._exchange("gather", {root: buffers.read(inputs[0])}, incoming)

    @_collective
    def scatter(self, buffers: _Buffers, outputs: Tensors, inputs: Sequence[Tensors], opts: Any) -> None:
        root = self._member(opts.rootRank)
        outgoing = self._by_rank("scatter", map(buffers.read, inputs[0])) if root == self._me else {}
        self._exchange("scatter", outgoing, {root: buffers.written(outputs[0])})

    @_collective
    def alltoall(self, buffers: _Buffers, outputs: Tensors, inputs: Tensors, opts: Any = None) -> None:
        outgoing = self._by_rank("all_to_all", map(buffers.read, inputs))
        self._exchange("all_to_all", outgoing, self._by_rank("all_to_all", map(buffers.written, outputs)))

    @_collective
    def all_to_all_single(
        self,
        buffers: _Buffers,
        output: torch.Tensor,
        whole: torch.Tensor,
        output_rows: Sequence[int],
        input_rows: Sequence[int],
        opts: Any = None,
    ) -> None:
        source = buffers.read(whole)
        if internals.share_storage(output, whole):
            source = source.clone()
        outgoing = self._by_rank("all_to_all", self._split_rows(source, input_rows))
        incoming = self._by_rank("all_to_all", self._split_rows(buffers.written(output), output_rows))
        self._exchange("all_to_all", outgoing, incoming)

    @user_facing
    def send(self, tensors: Tensors, peer: int, tag: int) -> Work:
        self._check_message(tag)
        return Work(tensors, self._transport.send(_Buffers().read(tensors[0]), self._member(peer), tag, "send"))

    @user_facing
    def recv(self, tensors: Tensors, peer: int | None, tag: int) -> Work:
        self._check_message(tag)
        buffers = _Buffers()
        source = None if peer is None else self._member(peer)
        request = self._transport.receive(buffers.written(tensors[0]), source, tag, "recv")
        return Work(tensors, request, buffers.write_back)

    def recv_anysource(self, tensors: Tensors, tag: int) -> Work:
        return self.recv(tensors, None, tag)

    def _check_message(self, tag: int) -> None:
        self.require_usable()
        if capture.active() is not None:
            raise KernelError("send and recv cannot be captured in a graph", "use a collective, such as all_to_all")
        if not 0 <= tag < COLLECTIVE_TAG:
            raise _wrong_value(f"the tag {tag} is out of range", f"use one from 0 to {COLLECTIVE_TAG - 1}")

    def _member(self, rank: int) -> int:
        if not 0 <= rank < self._size:
            raise _wrong_value(f"this group has no rank {rank}", f"use a rank from 0 to {self._size - 1}")
        return rank

    def _reduce(self, operation: Callable[..., None], opts: Any, result: torch.Tensor, *inputs: Any) -> None:
        op = _OP_NAMES[opts.reduceOp.op] if opts else "SUM"
        if op == "AVG" and result.is_floating_point():
            operation(result, *inputs, "SUM")
            result.div_(self._size)
        elif op in COMBINERS and not (op.startswith("B") and result.is_floating_point()):
            operation(result, *inputs, op)
        else:
            raise _wrong_value(f"hccl cannot reduce {result.dtype} with {op}", "use SUM, PRODUCT, MIN or MAX")

    def _reduce_scatter(self, output: torch.Tensor, parts: Tensors, opts: Any) -> None:
        for part in self._by_rank("reduce_scatter", parts).values():
            _require_alike("reduce_scatter", part, output)
        self._reduce(self._transport.reduce_scatter, opts, output, parts)

    def _all_gather(self, parts: Tensors, mine: torch.Tensor) -> None:
        self._exchange("all_gather", dict.fromkeys(range(self._size), mine), self._by_rank("all_gather", parts))

    def _exchange(self, call: str, outgoing: Mapping[int, torch.Tensor], incoming: Mapping[int, torch.Tensor]) -> None:
        me, transport = self._me, self._transport
        if me in incoming:
            _require_alike(call, outgoing[me], incoming[me])
        requests = [
            transport.receive(part, peer, COLLECTIVE_TAG, call) for peer, part in incoming.items() if peer != me
        ]
        requests += [transport.send(part, peer, COLLECTIVE_TAG, call) for peer, part in outgoing.items() if peer != me]
        if me in incoming and incoming[me].data_ptr() != outgoing[me].data_ptr():
            incoming[me].copy_(outgoing[me].view_as(incoming[me]))
        for request in requests:
            request.wait()

    def _by_rank(self, call: str, parts: Iterable[torch.Tensor]) -> dict[int, torch.Tensor]:
        numbered = dict(enumerate(parts))
        if len(numbered) != self._size:
            raise _wrong_value(f"{call} got {len(numbered)} parts for {self._size} ranks", "give one for each rank")
        return numbered

    def _split(self, call: str, whole: torch.Tensor, part: torch.Tensor) -> Tensors:
        if whole.numel() != self._size * part.numel():
            raise _wrong_value(
                f"{call} got tensors of {whole.numel()} and {part.numel()} elements",
                f"make the first {self._size} times the second, which is one share for each rank",
            )
        return whole.view(self._size, part.numel()).unbind()

    def _split_rows(self, whole: torch.Tensor, rows: Sequence[int]) -> Tensors:
        total = whole.shape[0] if whole.ndim else 1
        rows = rows or [total // self._size] * self._size
        if sum(rows) != total or min(rows) < 0:
            raise _wrong_value(
                f"all_to_all cannot split {total} rows into {list(rows)}",
                "give split sizes that add up to the first extent, or an extent that the ranks divide",
            )
        parts: Tensors = torch.atleast_1d(whole).split(list(rows))
        return parts


def _require_alike(call: str, given: torch.Tensor, wanted: torch.Tensor) -> None:
    if (given.numel(), given.dtype) != (wanted.numel(), wanted.dtype):
        raise _wrong_value(
            f"{call} got an input of {given.numel()} {given.dtype} for an output of {wanted.numel()} {wanted.dtype}",
            "give them the same size and dtype",
        )


def _wrong_value(message: str, hint: str) -> KernelError:
    return also_caught_as(ValueError)(message, hint)
