"""Launches compiled kernels on users' tensors, without copying them."""

from __future__ import annotations

import functools
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from tilewright import _core, _lowering, _settings
from tilewright._check import sessions
from tilewright._check.objections import Objection
from tilewright._device import capture
from tilewright._errors import KernelError
from tilewright._notice import notice
from tilewright._profile import launches
from tilewright._ranks import binding

Argument = _core.Array | bool | int | float

# Each dtype's name in torch, and in NumPy or ml_dtypes.
HOST_DTYPE_NAMES = {
    "bool": "bool",
    "i8": "int8",
    "i16": "int16",
    "i32": "int32",
    "i64": "int64",
    "u8": "uint8",
    "u16": "uint16",
    "u32": "uint32",
    "u64": "uint64",
    "f16": "float16",
    "bf16": "bfloat16",
    "f32": "float32",
    "f64": "float64",
    "f8e4m3": "float8_e4m3fn",
    "f8e5m2": "float8_e5m2",
    "f8e8m0": "float8_e8m0fnu",
}
_DTYPE_OF_HOST_NAME = {host: dtype for dtype, host in HOST_DTYPE_NAMES.items()}

ONLY_PORTABLE = (
    "only the slow, portable kernels can run here",
    "on a CPU with AVX2 or NEON, install Highway (libhwy-dev on Debian) and then Tilewright again",
)


def is_array(candidate: object) -> bool:
    return hasattr(candidate, "__dlpack__")


def as_array(source: Any, name: str) -> _core.Array:
    """Borrows the memory of a torch tensor or a NumPy array, passed for the parameter `name`."""
    try:
        return _borrow(source)
    except (TypeError, ValueError, BufferError, RuntimeError) as error:
        raise KernelError(
            f"`{name}` cannot be used as a tensor: {error}",
            "pass a dense torch tensor or NumPy array in host memory",
        ) from None


def _borrow(source: Any) -> _core.Array:
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(source, torch.Tensor):
        if source.is_neg() or source.is_meta:
            raise ValueError("its elements are not in memory as they read")
        return _core.Array(torch.utils.dlpack.to_dlpack(source))
    if not is_array(source):
        raise TypeError(f"it is a {type(source).__name__}")
    dtype = getattr(source, "dtype", None)
    if getattr(dtype, "isbuiltin", None) == 2 and dtype is not None:
        # NumPy cannot export the types that ml_dtypes adds, so they cross as their bits.
        if dtype.name not in _DTYPE_OF_HOST_NAME:
            raise TypeError(f"its dtype, {dtype.name}, is not supported")
        return _core.Array(source.view(f"u{dtype.itemsize}"), _DTYPE_OF_HOST_NAME[dtype.name])
    return _core.Array(source)


def empty(shape: Sequence[int], dtype: str, like: Any = None) -> Any:
    """A new output: a NumPy array if `like` is one, else a torch tensor on the device of `like`."""
    name = HOST_DTYPE_NAMES[dtype]
    if type(like).__module__ == "numpy":
        import ml_dtypes
        import numpy

        result: Any = numpy.zeros(shape, getattr(ml_dtypes, name, name))
    else:
        import torch

        result = torch.empty(tuple(shape), dtype=getattr(torch, name), device=getattr(like, "device", None))
    if _settings.current().poison and _core.dtype_kind(dtype) == "float":
        result[...] = float("nan")
    return result


@dataclass(frozen=True)
class Contract:
    """What the vendor's launcher and target promise a kernel, which only the checker needs."""

    undefined: Sequence[int] = ()
    """The positions of the arguments that hold nothing when a launch begins."""
    scratch: Sequence[int] = ()
    """Those whose contents do not matter when it ends."""
    keeps_scratch: bool = False
    """Whether buffers must stay below the scratch that PTO-ISA keeps in UB."""
    has_authored_tiles: bool = False
    """Whether the author chose each tile but not its address, so that lowering's count of live bytes is theirs."""
    guards_scalar_loads: bool = False
    """Whether the C++ compiler may order a scalar load after the vector operation that wrote its buffer."""
    dialect: Literal["ir", "tilelang", "pl", "tensor"] = "ir"
    """In which fixes are spelled, unless the kernel is from a `.pto` file."""
    objections: Iterable[Objection] = ()
    """What the front end found that the vendor's compiler would not take."""


class Program:
    """A finished kernel, ready to launch. `chip` is the script's platform, or None for our own work."""

    def __init__(self, kernel: _core.Kernel, chip: str | None = None, contract: Contract | None = None) -> None:
        self.kernel = kernel
        self._contract = contract or Contract()
        self._observed: dict[tuple[str, str, bool], _core.Observed] = {}
        self._chip = chip
        self._lowered: dict[str, _core.Kernel | KernelError] = {}
        self._executables: dict[tuple[str, str | None], _core.Executable] = {}
        self._executable(_settings.current().isa, None)
        if len(_core.supported_isas()) == 1:
            notice("; ".join(ONLY_PORTABLE))
        if self.chip and _settings.current().emit:
            from tilewright import _emission

            form, _, spool = _settings.current().emit.partition(":")
            _emission.spool(_emission.emit(kernel, self.chip, form), spool)

    @property
    def chip(self) -> str | None:
        return self._chip and (_settings.current().chip or self._chip)

    def lowered(self, chip: str) -> _core.Kernel | KernelError:
        """The final stage, or the reason that the kernel has none."""
        if chip not in self._lowered:
            try:
                self._lowered[chip] = _lowering.lowered(self.kernel, chip)
            except KernelError as refusal:
                self._lowered[chip] = refusal.with_traceback(None)
        return self._lowered[chip]

    def launch(self, arguments: Sequence[Argument]) -> None:
        """Runs the kernel, or records it if a graph is being captured."""
        recorder = capture.active()
        if recorder is None:
            self._run(arguments)
        else:
            recorder.record(lambda: self._run(arguments))

    def _run(self, arguments: Sequence[Argument]) -> None:
        settings = _settings.current()
        rank = binding.for_launch(arguments)
        is_modelled = settings.profile or launches.listener.get()
        if is_modelled and self.chip and self._modeller.model(self.chip, arguments, rank, _write):
            return
        chip = self.chip if settings.lowered else None
        if chip:
            stage = self.lowered(chip)
            _lowering.count_launch(self.kernel.name, stage if isinstance(stage, KernelError) else None)
        if self.chip and (settings.check or settings.shuffle is not None):
            self._observe(self.chip, arguments, rank)
            return
        self._executable(settings.isa, chip).run(arguments, settings.threads, settings.poison, _write, rank)

    @functools.cached_property
    def _modeller(self) -> launches.Modeller:
        return launches.Modeller(self.kernel, self.lowered)

    def _observe(self, chip: str, arguments: Sequence[Argument], rank: _core.Rank | None) -> None:
        """Checks or shuffles a launch of the kernel as its author wrote it, unless the final stage is asked for."""
        settings = _settings.current()
        key = (settings.isa, chip, settings.lowered)
        if key not in self._observed:
            stage = self.lowered(chip) if settings.lowered else None
            kernel = stage if isinstance(stage, _core.Kernel) else self.kernel
            self._observed[key] = _core.Observed(kernel, chip, settings.isa)
            sessions.count_kernel(self.kernel.name)
        if not settings.check:
            self._observed[key].shuffle(arguments, settings.poison, _write, rank, settings.shuffle or 0)
            return
        contract = self._contract
        for severity, objection in contract.objections:
            sessions.report(severity, objection)
        refusal = self.lowered(chip) if contract.has_authored_tiles else None
        if isinstance(refusal, KernelError) and refusal._kind == "overflow":
            sessions.report("error", refusal)
        try:
            world = None if rank is None else sessions.world_of(rank)
            self._observed[key].check(
                arguments, settings.poison, _write, rank, world, sessions.report, contract, settings.nan
            )
        except KernelError as error:
            error._is_reported = True
            raise

    def _executable(self, isa: str, chip: str | None) -> _core.Executable:
        """Runs the final stage for `chip` if there is one, and else the kernel made quick."""
        executable = self._executables.get((isa, chip))
        if executable is None:
            stage = self.lowered(chip) if chip else None
            if not isinstance(stage, _core.Kernel):
                stage = self.kernel.clone()
                stage.optimize()
            executable = self._executables[isa, chip] = _core.Executable(stage, isa)
        return executable


def _write(text: str) -> None:
    print(text, end="", flush=True)
