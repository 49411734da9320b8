"""Every private torch interface that the device leans on. A new torch release breaks this module or none."""

import functools
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch
from torch._C import (
    DisableTorchFunction,
    _dispatch_get_registrations_for_dispatch_key,
    _ExcludeDispatchKeyGuard,
    _from_dlpack,
    _set_conj,
    _set_neg,
    _should_allow_numbers_as_tensors,
    _to_dlpack,
)
from torch._C._dynamo.eval_frame import _FrameAction, _FrameExecStrategy, set_code_exec_strategy
from torch._ops import OpOverload
from torch.autograd.graph import _engine_run_backward
from torch.utils._device import _device_constructors
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

from tilewright import _core, _settings
from tilewright._device import races

Operator = OpOverload
InductorBackend: Any = torch._TorchCompileInductorWrapper
no_torch_function = DisableTorchFunction
has_torch_function = torch._C._has_torch_function
is_autocasting = torch._C._is_any_autocast_enabled
share_storage = torch._C._is_alias_of  # type: ignore[attr-defined]

_DispatchKey: Any = torch._C.DispatchKey
_DispatchKeys = torch._C.DispatchKeySet
_CPU_KEYS = _DispatchKeys(_DispatchKey.CPU)
_AUTOCAST_KEYS = _DispatchKeys(_DispatchKey.AutocastPrivateUse1) | _DispatchKeys(_DispatchKey.AutocastCPU)


def on_host(tensor: torch.Tensor) -> torch.Tensor:
    """A CPU tensor on the same memory, outside autograd."""
    alias = _from_dlpack(_core.lend_to_host(_to_dlpack(tensor)))
    return _with_lazy_bits(alias, tensor) if tensor.is_conj() or tensor.is_neg() else alias


def on_device(tensor: torch.Tensor, index: int) -> torch.Tensor:
    """An npu tensor on the same memory, outside autograd."""
    alias = _from_dlpack(_core.lend_to_device(_to_dlpack(tensor), index))
    return _with_lazy_bits(alias, tensor) if tensor.is_conj() or tensor.is_neg() else alias


def _with_lazy_bits(alias: torch.Tensor, tensor: torch.Tensor) -> torch.Tensor:
    _set_conj(alias, tensor.is_conj())
    _set_neg(alias, tensor.is_neg())
    return alias


def exchange_memory(first: torch.UntypedStorage, second: torch.UntypedStorage) -> None:
    """One of the two is empty. Tensors stay with their storages."""
    first._swap_data_ptr_(second)  # type: ignore[attr-defined]


def default_device_factories() -> list[str]:
    """The functions of `torch` that obey the default device."""
    return [each.__name__ for each in _device_constructors() if hasattr(torch, each.__name__)]


def register_backend(module: ModuleType) -> None:
    """Names torch's private-use backend `npu`, with `module` as `torch.npu`."""
    # The first backward starts a thread for each device that exists, and from then on a forked child
    # cannot run one. So it happens now, while there is no device.
    with torch.inference_mode(False), torch.enable_grad():
        torch.ones((), device="cpu", requires_grad=True).backward()
    _setup_privateuseone_for_python_backend("npu", module)

    # torch's guard for a Python backend knows one device, so its engine has no thread for the others.
    @functools.wraps(_engine_run_backward)
    def run_on_calling_thread(*args: Any, **kwargs: Any) -> Any:
        # On a card, each step runs on the stream of its forward step, and the caller's then waits for those.
        if _settings.current().check and module.is_available():
            races.current().follow_all()
        with torch.autograd.set_multithreading_enabled(False):
            return _engine_run_backward(*args, **kwargs)

    for owner in (torch.autograd, torch.autograd.graph):
        setattr(owner, _engine_run_backward.__name__, run_on_calling_thread)


def keep_cpu_defaults() -> None:
    """Stops torch from choosing the npu for a script that never asked for it."""
    # The accelerator decides the default process group, the device of a barrier, and whether data is pinned.
    vars(torch._C).update(_accelerator_getAccelerator=lambda: None, _get_accelerator=_distributed_device)
    # DataParallel would demand a module on npu:0. With no device type, it runs the module where it is.
    vars(sys.modules["torch.nn.parallel.data_parallel"])["_get_available_device_type"] = lambda: (
        "cuda" if torch.cuda.is_available() else None
    )


def _distributed_device(check: bool = False) -> torch.device:
    """A script whose default group is of `hccl` has asked for the npu, and FSDP2 then makes its mesh there."""
    dist = torch.distributed
    return torch.device(
        "npu" if dist.is_available() and dist.is_initialized() and dist.get_backend() == "hccl" else "cpu"
    )


def schema(operator: Operator) -> torch.FunctionSchema:
    return operator._schema


def takes_numbers_as_tensors(name: str) -> bool:
    return _should_allow_numbers_as_tensors(name)


def cpu_kernel(operator: Operator) -> Callable[..., Any]:
    """The CPU's kernel, to run on npu tensors, which is sound only where it allocates and computes nothing."""
    return functools.partial(operator._handle.redispatch_boxed, _CPU_KEYS)


def register_views() -> list[str]:
    """Gives the commonest view operators npu kernels that need no Python, and names them."""
    return _core.register_views(str(torch._C.__file__))


def native_call(operator: Operator) -> Callable[..., Any]:
    """What calling the operator does, without the Python frame around it."""
    return operator._op


def composites_with_cpu_kernels() -> set[str]:
    """The aten overloads that torch would break into several device calls, though the CPU needs one."""
    registered = _dispatch_get_registrations_for_dispatch_key
    composites = {
        *registered("CompositeExplicitAutograd"),
        *registered("CompositeExplicitAutogradNonFunctional"),
    }
    both = composites.intersection(registered("CPU"))
    return {name.removeprefix("aten::") for name in both if name.startswith("aten::")}


no_autocast: Callable[[], Any] = functools.partial(_ExcludeDispatchKeyGuard, _AUTOCAST_KEYS)


def hide_from_compiler(function: Callable[..., Any]) -> None:
    """Keeps `torch.compile` out of a kernel that eager code calls between two compiled graphs."""
    set_code_exec_strategy(function.__code__, _FrameExecStrategy(_FrameAction.SKIP, _FrameAction.SKIP))


def register_compiler(name: str, compiler: Callable[..., Any]) -> None:
    from torch._dynamo.backends.registry import register_backend

    register_backend(compiler, name)


def freeze_factory_list() -> None:
    """Makes torch list the factories that obey the default device now, before any of them is wrapped."""
    _device_constructors()
