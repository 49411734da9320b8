"""Runs torch's operators on npu tensors: relabel the memory as the CPU's, run the CPU kernel, relabel back."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch

from tilewright import _settings
from tilewright._device import capture, devices, formats, internals, products, races
from tilewright._device.internals import Operator, on_device, on_host

_HALF_TYPES = (torch.float16, torch.bfloat16)
_NARROW_INTEGERS = (torch.int8, torch.uint8, torch.int16, torch.int32)
_PRODUCTS = frozenset(
    [
        "mm",
        "bmm",
        "addmm",
        "baddbmm",
        "addbmm",
        "mv",
        "addmv",
        "dot",
        "vdot",
        "convolution",
        "convolution_backward",
    ]
)
_MIXES_DEVICES = frozenset(["copy", "index", "index_put", "_index_put_impl", "_ctc_loss", "_ctc_loss_backward"])
_TAKES_LABELS = frozenset(["nll_loss_forward", "nll_loss_backward", "nll_loss2d_forward", "nll_loss2d_backward"])
_METADATA_ONLY = frozenset(["set", "is_set_to"])
_ALLOCATES_ONLY = frozenset(["empty", "empty_strided"])
# torch's generic versions of these call for kernels that only a C++ backend can supply, or take several trips.
_TAKEN_FROM_COMPOSITES = ("copy_", "_to_copy", "clone", "convolution", "convolution_backward")
# A kernel that is registered by name is found sooner than through the fallback.
_COMMON = ("_local_scalar_dense",)

_NO_GUARD = contextlib.nullcontext()

_Slot = int | str  # An argument's position, or its keyword.
_Arguments = tuple[Any, ...]
_Keywords = dict[str, Any]


def register(aten: torch.library.Library, every_namespace: torch.library.Library) -> None:
    special: dict[str, Callable[..., Any]] = {
        "resize_": _resize,
        "set_": lambda tensor: tensor.set_(tensor.new_empty(0)),
        "record_stream": lambda tensor, stream: None,
        "_efficientzerotensor": torch.zeros,
    }
    named = internals.composites_with_cpu_kernels().union(_TAKEN_FROM_COMPOSITES, _COMMON)
    for name in named.difference(special, internals.register_views()):
        aten.impl(name, functools.partial(_run, name), "PrivateUse1")
    for name, kernel in special.items():
        aten.impl(name, kernel, "PrivateUse1")
    every_namespace.fallback(_run, "PrivateUse1")
    for function in (_run, _resize):
        internals.hide_from_compiler(function)


def aten_operator(name: str) -> Operator:
    packet, _, overload = name.partition(".")
    operator: Operator = getattr(getattr(torch.ops.aten, packet), overload or "default")
    return operator


def _run(operator: Operator | str, /, *args: Any, **kwargs: Any) -> Any:
    kernel = _kernel(operator)
    # Scripts make millions of calls, and most need none of the general path's care.
    if (
        kernel.shortcut is not None
        and not internals.has_torch_function(args)
        and capture.active() is None
        and not _settings.current().check
    ):
        return kernel.shortcut(args, kwargs)
    with internals.no_torch_function():
        return kernel.run(args, kwargs)


class _HostKernel:
    """One operator's npu kernel, with what it needs from the schema worked out once."""

    def __init__(self, operator_or_name: Operator | str) -> None:
        operator = aten_operator(operator_or_name) if isinstance(operator_or_name, str) else operator_or_name
        schema = internals.schema(operator)
        name = schema.name.removeprefix("aten::")
        slots: list[_Slot] = [a.name if a.kwarg_only else i for i, a in enumerate(schema.arguments)]
        arguments = list(zip(slots, schema.arguments, strict=True))
        self.operator = operator
        self.family = name.removesuffix("_")
        self.written = [slot for slot, a in arguments if a.alias_info and a.alias_info.is_write]
        self.rejects_numbers = (
            []
            if internals.takes_numbers_as_tensors(name)
            else [slot for slot, a in arguments if isinstance(slot, int) and str(a.type) == "Tensor"]
        )
        self.call = internals.native_call(operator)
        self.tensor_slots = [i for i, a in enumerate(schema.arguments) if "Tensor" in str(a.type)]
        self.on_chip = _CHIP_FORMS.get(self.family)
        is_view = any(each.alias_info and not each.alias_info.is_write for each in schema.returns)
        self.needs_no_alias = is_view or self.family in _METADATA_ONLY
        self.cpu_kernel = internals.cpu_kernel(operator)
        keeps_shapes = torch.Tag.pointwise in operator.tags or self.family in ("copy", "fill")
        self.shortcut: Callable[[_Arguments, _Keywords], Any] | None = None
        if self.family == "_local_scalar_dense":
            self.shortcut = self._read_element
        elif (
            self.tensor_slots[:1] == [0]
            and all(slots[i] == i and str(schema.arguments[i].type) == "Tensor" for i in self.tensor_slots)
            and "device" not in slots
            and self.family != "clone"
            and not self.needs_no_alias
            and (not self.written or (self.written == [0] and keeps_shapes))
            and [str(each.type) for each in schema.returns] in (["Tensor"], ["number"])
        ):
            self.shortcut = self._run_simply

    def _read_element(self, args: _Arguments, kwargs: _Keywords) -> Any:
        """The CPU's kernel only follows the pointer, so it needs no alias."""
        return self.cpu_kernel(args[0])

    def _run_simply(self, args: _Arguments, kwargs: _Keywords) -> Any:
        """For one result from operands on one device."""
        first = args[0]
        index = first.get_device() if type(first) is torch.Tensor else -1
        if index < 0:
            return self.run(args, kwargs)
        host_args, overlapping = list(args), []
        for slot in self.tensor_slots:
            operand = args[slot]
            if type(operand) is torch.Tensor and (not slot or operand.get_device() == index) and operand.numel():
                host_args[slot] = alias = on_host(operand)
                if self.written and operand is not first and internals.share_storage(operand, first):
                    overlapping.append(alias)
            elif self.rejects_numbers or type(operand) not in (int, float):
                return self.run(args, kwargs)
        if overlapping or internals.is_autocasting():
            result = self._compute(host_args, kwargs, overlapping)
        else:
            result = self.on_chip(self, host_args, kwargs) if self.on_chip else self.call(*host_args, **kwargs)
        if self.written:
            return first
        return on_device(result, index) if type(result) is torch.Tensor else result

    def run(self, args: _Arguments, kwargs: _Keywords) -> Any:
        if self.needs_no_alias:
            return self.cpu_kernel(*args, **kwargs)
        call = _Call(self.family)
        host_args = _map_tensors(call.to_host, list(args))
        host_kwargs = {name: _map_tensors(call.to_host, value) for name, value in kwargs.items()}
        index = call.result_index(kwargs)
        if "device" in kwargs and index is not None:
            host_kwargs["device"] = "cpu"
        for slot in self.rejects_numbers:
            if slot < len(args) and isinstance(args[slot], (int, float, complex)):
                host_args[slot] = _number_as_tensor(args[slot], call.aliases[0][1])

        written = self._written(args, kwargs) if self.written else []
        overlapping = call.overlapping_inputs(written) if written else []
        recorder = capture.active()
        if recorder is None or self.family in _ALLOCATES_ONLY:
            result = self._compute(host_args, host_kwargs, overlapping)
        else:
            result = self._allocate_results(host_args, host_kwargs, leaves_device=index is None)
            recorder.record(functools.partial(self._replay, host_args, host_kwargs, overlapping, result))

        if written:
            call.adopt_resized(written)
        result = _map_tensors(lambda tensor: call.from_host(tensor, index), result)
        if self.family in ("_to_copy", "clone") and index is not None and result.dtype == args[0].dtype:
            formats.set_format(result, formats.format_of(args[0]))
        if _settings.current().check and recorder is None and self.family not in _ALLOCATES_ONLY:
            read = [tensor for tensor, _ in call.aliases if not any(tensor is each for each in written)]
            outputs = written or list(tensors_in(result))
            races.note_operator(self.family, read, outputs, self._makes_host_wait(args, kwargs, outputs))
        return result

    def _makes_host_wait(self, args: _Arguments, kwargs: _Keywords, outputs: list[torch.Tensor]) -> bool:
        if self.family in ("copy", "_to_copy"):
            is_blocking = not kwargs.get("non_blocking", any(args[2:]))
            return is_blocking and any(each.is_cpu for each in tensors_in([args, outputs]))
        if self.family == "index":
            return any(each.dtype is torch.bool for each in tensors_in(args[1]))
        return not {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}.isdisjoint(self.operator.tags)

    def _written(self, args: Any, kwargs: _Keywords) -> list[torch.Tensor]:
        given: dict[_Slot, Any] = dict([*enumerate(args), *kwargs.items()])
        return list(tensors_in([given.get(slot) for slot in self.written]))

    def _compute(self, args: list[Any], kwargs: _Keywords, overlapping: list[torch.Tensor]) -> Any:
        if overlapping:
            # The aliases have separate storages, so torch cannot see that the output runs over an input.
            args = [value.clone() if any(value is t for t in overlapping) else value for value in args]
        with internals.no_autocast() if internals.is_autocasting() else _NO_GUARD:
            return self.on_chip(self, args, kwargs) if self.on_chip else self.call(*args, **kwargs)

    def take_narrow_labels(self, args: list[Any], kwargs: _Keywords) -> Any:
        """The chip takes int32 class labels, where the CPU wants int64."""
        return self.call(*(x.long() if getattr(x, "dtype", None) is torch.int32 else x for x in args), **kwargs)

    def fill_wrapping(self, args: list[Any], kwargs: _Keywords) -> Any:
        """The card wraps a value that the CPU refuses."""
        if type(args[1]) is int and args[0].dtype in _NARROW_INTEGERS:
            args = [args[0], torch.tensor(args[1], device="cpu").to(args[0].dtype).item()]
        return self.call(*args, **kwargs)

    def draw_floats(self, args: list[Any], kwargs: _Keywords) -> Any:
        """The card draws floats and converts them to integers, where the CPU refuses."""
        if self.written and not args[0].is_floating_point():
            return args[0].copy_(self.call(args[0].float(), *args[1:], **kwargs))
        return self.call(*args, **kwargs)

    def order_topk(self, args: list[Any], kwargs: _Keywords) -> Any:
        return (_ordered_topk if not self.written and args[0].dim() else self.call)(*args, **kwargs)

    def accumulate_in_float(self, args: list[Any], kwargs: _Keywords) -> Any:
        half = args[0].dtype
        if half not in _HALF_TYPES or any(tensor.dtype != half for tensor in tensors_in(args)):
            return self.call(*args, **kwargs)  # torch words any refusal.
        if self.family == "mm" and len(args) == 2 and not kwargs and products.can_multiply(*args):
            return products.multiply(*args)

        def widen(value: Any) -> Any:
            return value.float() if isinstance(value, torch.Tensor) and value.dtype == half else value

        result = self.operator(*map(widen, args), **{name: widen(value) for name, value in kwargs.items()})
        if self.written:
            return self._written(args, kwargs)[0].resize_(result.shape).copy_(result)
        if isinstance(result, tuple):
            return tuple(None if part is None else part.to(half) for part in result)
        return result.to(half)

    def _allocate_results(self, args: list[Any], kwargs: _Keywords, leaves_device: bool) -> Any:
        """What the operator will return, without running it: in a capture its inputs hold no values yet."""
        refusal = RuntimeError(
            f"{self.operator} cannot be captured in a graph, because the host would have to wait for values "
            "from the npu. Move it out of the `with torch.npu.graph(...)` block."
        )
        if leaves_device or torch.Tag.data_dependent_output in self.operator.tags:
            raise refusal
        originals: dict[int, torch.Tensor] = {}

        def to_meta(tensor: torch.Tensor) -> torch.Tensor:
            shape_only = torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta")
            originals[id(shape_only)] = tensor
            return shape_only

        def allocate(shape_only: torch.Tensor) -> torch.Tensor:
            if id(shape_only) in originals:
                return originals[id(shape_only)].resize_(shape_only.shape)
            return torch.empty_strided(shape_only.shape, shape_only.stride(), dtype=shape_only.dtype)

        meta_args = _map_tensors(to_meta, args)
        meta_kwargs = {name: _map_tensors(to_meta, value) for name, value in kwargs.items()}
        if "device" in kwargs:
            meta_kwargs["device"] = "meta"
        try:
            with internals.no_autocast():
                return _map_tensors(allocate, self.operator(*meta_args, **meta_kwargs))
        except NotImplementedError as error:
            raise refusal from error

    def _replay(self, args: list[Any], kwargs: _Keywords, overlapping: list[torch.Tensor], results: Any) -> None:
        computed = self._compute(args, kwargs, overlapping)
        for kept, fresh in zip(tensors_in(results), tensors_in(computed), strict=True):
            if kept is not fresh:
                kept.copy_(fresh)


_kernel = functools.cache(_HostKernel)
# The families of operators that the card runs in another way than the CPU.
_CHIP_FORMS: dict[str, Callable[[_HostKernel, list[Any], _Keywords], Any]] = {
    **dict.fromkeys(_PRODUCTS, _HostKernel.accumulate_in_float),
    **dict.fromkeys(_TAKES_LABELS, _HostKernel.take_narrow_labels),
    "fill": _HostKernel.fill_wrapping,
    "topk": _HostKernel.order_topk,
    "uniform": _HostKernel.draw_floats,
}


def _ordered_topk(
    x: torch.Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True
) -> tuple[torch.Tensor, ...]:
    """The card sorts even when it need not, and keeps ties in order. Scripts compare its result place by place."""
    return tuple(part.narrow(dim, 0, k).contiguous() for part in x.sort(stable=True, dim=dim, descending=largest))


class _Call:
    """The tensors of one call, each npu tensor beside its host alias."""

    __slots__ = ("aliases", "family", "host_tensor")

    def __init__(self, family: str) -> None:
        self.family = family
        self.aliases: list[tuple[torch.Tensor, torch.Tensor]] = []
        self.host_tensor: torch.Tensor | None = None

    def to_host(self, tensor: torch.Tensor) -> torch.Tensor:
        if tensor.is_cpu:
            if tensor.dim():
                self.host_tensor = tensor
            return tensor
        # An alias cannot grow, and an empty `out=` is there to be grown.
        alias = on_host(tensor) if tensor.numel() else torch.empty(tensor.shape, dtype=tensor.dtype)
        self.aliases.append((tensor, alias))
        return alias

    def result_index(self, kwargs: _Keywords) -> int | None:
        """The npu device that the results belong to, or `None` if they leave the npu."""
        target = kwargs.get("device")
        if target is not None:
            return devices.index_of(target) if target.type == "npu" else None
        if not self.aliases:
            return devices.current_device()
        first = self.aliases[0][0]
        index = first.get_device()
        if self.family not in _MIXES_DEVICES:
            stranger = self.host_tensor
            for tensor, _ in self.aliases:
                if tensor.get_device() != index:
                    stranger = tensor
            if stranger is not None:
                raise RuntimeError(
                    f"Expected all tensors to be on the same device, but {self.family} got {first.device} "
                    f"and {stranger.device}. Move one of them with .to(device)."
                )
        return index

    def overlapping_inputs(self, written: list[torch.Tensor]) -> list[torch.Tensor]:
        target = written[0]
        return [
            alias
            for tensor, alias in self.aliases
            if internals.share_storage(tensor, target) and not any(tensor is output for output in written)
        ]

    def adopt_resized(self, written: list[torch.Tensor]) -> None:
        """Gives each output the shape, and if need be the memory, that the CPU kernel left its alias with."""
        for tensor, alias in self.aliases:
            if tensor.shape != alias.shape and any(tensor is output for output in written):
                if tensor.numel():
                    tensor.as_strided_(alias.shape, alias.stride())
                else:
                    memory = on_device(alias, tensor.get_device()).untyped_storage()
                    tensor.set_(memory, 0, alias.shape, alias.stride())

    def from_host(self, result: torch.Tensor, index: int | None) -> torch.Tensor:
        for tensor, alias in self.aliases:
            if result is alias:
                return tensor
        return result if index is None or self.family == "copy" else on_device(result, index)


def tensors_in(value: Any) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, (list, tuple)):
        for item in value:
            yield from tensors_in(item)


def _map_tensors(function: Callable[[torch.Tensor], torch.Tensor], value: Any) -> Any:
    if isinstance(value, (list, tuple)):
        return type(value)([_map_tensors(function, item) for item in value])
    return function(value) if isinstance(value, torch.Tensor) else value


def _number_as_tensor(number: Any, beside: torch.Tensor) -> torch.Tensor:
    """torch unwraps the 3 of `x % 3` on the way to Python, and few operators take it back as a number."""
    return torch.scalar_tensor(number, dtype=torch.result_type(beside, number))


def _resize(tensor: torch.Tensor, size: Any, *, memory_format: Any = None) -> torch.Tensor:
    with internals.no_torch_function():
        if tensor.shape == tuple(size) and memory_format is None:
            return tensor
        layout = torch.empty(size, device="meta", memory_format=memory_format)
        held = tensor.untyped_storage().nbytes() // tensor.element_size()
        needed = int(tensor.storage_offset()) + layout.numel()
        if needed > held:
            grown = tensor.new_empty(needed)
            on_host(grown)[:held] = on_host(tensor.as_strided((held,), (1,), 0))
            tensor.set_(grown.untyped_storage(), tensor.storage_offset(), (0,), (1,))
        return tensor.as_strided_(layout.shape, layout.stride())
