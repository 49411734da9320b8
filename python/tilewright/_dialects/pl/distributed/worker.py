"""`DistributedWorker`, through which a script keeps tensors on several chips and runs programs on them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tilewright._dialects.pl import device_memory
from tilewright._dialects.pl.compiled import CompiledProgram
from tilewright._dialects.pl.config import RunConfig
from tilewright._dialects.pl.distributed.resident import StackedDeviceTensor, check_placement
from tilewright._dialects.pl.enums import Role
from tilewright._dialects.pl.functions import KernelFunction
from tilewright._dialects.pl.worker import DEFAULT_RUNTIME, RegistrationHandle, Worker
from tilewright._errors import also_caught_as, did_you_mean, user_facing

if TYPE_CHECKING:
    from tilewright._dialects.pl.distributed.dispatch import Callbacks, Session

_wrong_value = also_caught_as(ValueError)


class HostProgram(CompiledProgram, ABC):
    """What a worker needs of a program whose entry is a host function."""

    device_ids: list[int]

    @abstractmethod
    def _in_session(self, session: Session) -> HostProgram:
        """The same kernels, for the calls of a worker."""


class DistributedWorker(Worker):
    @user_facing
    def __init__(
        self,
        compiled: HostProgram | Sequence[HostProgram],
        config: RunConfig | None = None,
        *,
        persistent: bool = False,
        reset_persistent_windows: bool | None = None,
        callbacks: Callbacks | None = None,
        sub_worker_overrides: Callbacks | None = None,
        inherited_host_tensors: Sequence[Any] | None = None,
        startup_timeout_s: float | None = None,
    ) -> None:
        from tilewright._dialects.pl.distributed.dispatch import Session

        programs = compiled if isinstance(compiled, Sequence) else (compiled,)
        if not programs or not all(isinstance(each, HostProgram) for each in programs):
            raise _wrong_value("a worker needs compiled host functions", "compile a `@pl.jit.host` function")
        first = programs[0]
        self._device_ids = first.device_ids
        if any((each.platform, each.device_ids) != (first.platform, self._device_ids) for each in programs):
            raise _wrong_value("these programs differ in platform or `device_ids`", "compile them with one config")
        super().__init__(RunConfig(first.platform), 3, DEFAULT_RUNTIME, is_open=True)
        bound = {**(sub_worker_overrides or {}), **(callbacks or {})}
        _check_callbacks([each for program in programs for each in _sub_workers(program)], bound)
        self._owners: dict[int, int] = {}
        keeps_windows = persistent and reset_persistent_windows is False
        self._prepared = {each: each._in_session(Session(bound, self._owners, keeps_windows)) for each in programs}

    def close(self) -> None:
        super().close()
        self._owners.clear()
        self._prepared.clear()

    @user_facing
    def register(self, compiled: CompiledProgram) -> RegistrationHandle:
        self._require_open()
        if compiled not in self._prepared:
            raise _wrong_value(
                "this program was not prepared on this worker", "pass it to `prepare` in `extra_compiled`"
            )
        return super().register(self._prepared[compiled])

    @user_facing
    def __call__(self, *args: Any, config: RunConfig | None = None) -> Any:
        self._require_open()
        if len(self._prepared) > 1:
            raise also_caught_as(TypeError)(
                "this call is ambiguous, since the worker has several programs", "name one: `rt.run(compiled, ...)`"
            )
        return self.run(next(iter(self._prepared)), *args)

    @user_facing
    def submit(self, compiled: CompiledProgram, *args: Any, config: RunConfig | None = None) -> DistributedRunHandle:
        """Runs the program now, and keeps a failure for the handle to raise."""
        program = self.register(compiled)
        try:
            program(*args)
        except Exception as error:
            return DistributedRunHandle(error)
        return DistributedRunHandle(None)

    @user_facing
    def malloc(self, nbytes: int, *, worker_id: int = 0) -> int:
        self._check_worker(worker_id)
        address = super().malloc(nbytes)
        self._owners[address] = worker_id
        return address

    @user_facing
    def free(self, ptr: int, *, worker_id: int = 0) -> None:
        super().free(ptr)
        del self._owners[ptr]

    def committed_device_memory(self, worker_id: int = 0) -> int:
        """The bytes of the live allocations on one chip."""
        return sum(device_memory.size_of(address) for address, owner in self._owners.items() if owner == worker_id)

    @user_facing
    def alloc_stacked_tensor(self, host: Any, *, worker_ids: Sequence[int] | None = None) -> StackedDeviceTensor:
        workers = range(len(host)) if worker_ids is None else worker_ids
        check_placement(host.shape, workers)
        for each in workers:
            self._check_worker(each)
        shards = [
            self.alloc_tensor(shard.shape, host.dtype, init=shard, worker_id=worker)
            for shard, worker in zip(host, workers, strict=True)
        ]
        return StackedDeviceTensor(shards, host.shape, workers)

    @user_facing
    def free_stacked_tensor(self, stacked: StackedDeviceTensor) -> None:
        for shard in stacked.shards:
            if shard.data_ptr in self._owners:
                self.free_tensor(shard)

    @user_facing
    def copy_stacked_from(self, stacked: StackedDeviceTensor, host: Any) -> None:
        from tilewright._dialects.pl.distributed.host_values import borrow

        source, target = borrow("stacked", stacked, self._owners), borrow("host", host, {})
        if (source.shape, source.dtype) != (target.shape, target.dtype):
            raise _wrong_value(f"{source!r} cannot be copied to {target!r}", "give both one shape and dtype")
        for index in range(source.shape[0]):
            target[index].array[...] = source[index].array

    def release_inherited_host_tensor_refs(self) -> None:
        """A worker holds none."""

    def _check_worker(self, worker_id: int) -> None:
        if worker_id not in range(len(self._device_ids)):
            raise _wrong_value(
                f"there is no worker {worker_id}: `device_ids` lists {len(self._device_ids)}",
                "a worker's id is its position in `DistributedConfig.device_ids`",
            )


class DistributedRunHandle:
    done = True

    def __init__(self, error: Exception | None) -> None:
        self._error = error

    def result(self, timeout: float | None = None) -> None:
        if self._error is not None:
            raise self._error

    wait = result


def _sub_workers(compiled: HostProgram) -> list[KernelFunction]:
    return [each for each in compiled.program.functions.values() if each.role is Role.SubWorker and each.runs_on_host]


def _check_callbacks(sub_workers: Sequence[KernelFunction], callbacks: Callbacks) -> None:
    from tilewright._dialects.pl.distributed.dispatch import unbound_sub_workers

    names = [each.name for each in sub_workers]
    if unknown := sorted(callbacks.keys() - set(names)):
        hint = did_you_mean(unknown[0], names) or "declare each with `level=pl.Level.HOST, role=pl.Role.SubWorker`"
        raise _wrong_value(f"the callbacks {unknown} are not sub-workers of the program", hint)
    if unbound := [each.name for each in sub_workers if each.requires_runtime_binding and each.name not in callbacks]:
        raise unbound_sub_workers(unbound)
