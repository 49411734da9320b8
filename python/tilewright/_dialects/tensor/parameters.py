"""Ties the caller's tensors to a kernel's parameters."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from tilewright import _core, _runtime
from tilewright._device import Format, format_of
from tilewright._dialects.pypto_dtypes import DataType
from tilewright._dialects.tensor.cell import Cell
from tilewright._dialects.tensor.compilation import current, emit
from tilewright._dialects.tensor.enums import StatusType, TileOpFormat
from tilewright._dialects.tensor.scalar import SymbolicScalar
from tilewright._dialects.tensor.tensor import Tensor
from tilewright._errors import KernelError, also_caught_as
from tilewright._staging import builder


def borrow(host: Any, name: str, dtype: DataType | None = None) -> _core.Array:
    """The memory of a torch tensor or NumPy array. torch has no HF8, so UINT8 stands for it."""
    array = _runtime.as_array(host, name)
    if not array.contiguous:
        raise KernelError(f"`{name}` is not contiguous", "pass `tensor.contiguous()`")
    if not array.shape:
        array = array.flattened()
    if dtype is DataType.HF8 and array.dtype == "u8":
        array = _core.Array(host, dtype.ir_name)
    return array


def format_tag(host: Any) -> TileOpFormat:
    return TileOpFormat.TILEOP_NZ if format_of(host) is Format.FRACTAL_NZ else TileOpFormat.TILEOP_ND


def is_dynamic(size: object) -> bool:
    return size is None or size is StatusType.DYNAMIC or size is StatusType.DYN or isinstance(size, SymbolicScalar)


@dataclass
class Parameter:
    name: str
    declared: Tensor
    location: _core.Location

    def __post_init__(self) -> None:
        self.shape = self.declared.declared_shape
        self._dynamic_axes = {axis for axis, size in enumerate(self.shape) if is_dynamic(size)}

    def compiled_shape(self, array: _core.Array) -> tuple[int | None, ...]:
        return tuple(None if axis in self._dynamic_axes else size for axis, size in enumerate(array.shape))

    def check(self, array: _core.Array, host: Any) -> None:
        """Holds an argument against the annotation."""
        sizes = [size for size in self.shape if size is not ...]
        # Upstream lets any shape with a marker in it stand for the leading axes only.
        is_open = not sizes or any(size is ... or isinstance(size, StatusType) for size in self.shape)
        if (
            len(array.shape) < len(sizes)
            or (len(array.shape) > len(sizes) and not is_open)
            or any(isinstance(want, int) and want != have for want, have in zip(sizes, array.shape, strict=False))
        ):
            rule = "a number must match; write pypto.STATIC or pypto.DYNAMIC for an axis that varies"
            raise self._contradiction(f"shape {list(array.shape)}", rule)
        dtype, format = self.declared.explicit_dtype, self.declared.explicit_format
        if dtype is not None and dtype.ir_name != array.dtype:
            rule = "convert the argument, or leave the dtype out of `pypto.Tensor(shape)` to accept any"
            raise self._contradiction(f"dtype {DataType.from_ir_name(array.dtype).name}", rule)
        on_device = getattr(getattr(host, "device", None), "type", None) == "npu"
        if on_device and format is not None and format is not format_tag(host) and array.dtype not in ("u8", "hif8"):
            rule = f"it expects {format.name}; convert the argument with `torch_npu.npu_format_cast`"
            raise self._contradiction(f"format {format_tag(host).name}", rule)

    def _contradiction(self, fact: str, rule: str) -> KernelError:
        return also_caught_as(ValueError)(
            f"`{self.name}` is declared as {self.declared}, but the argument has {fact}",
            rule,
            notes=[(self.location, "it is declared here")],
        )

    def declare(self, tensor: Tensor, dtype: str, shape: Sequence[int | None]) -> Cell:
        """Adds this parameter to the kernel, and makes `tensor` stand for it."""
        value = builder().parameter(self.name, _core.Type(dtype, shape))
        sizes: list[Any] = list(shape)
        for axis in self._dynamic_axes:
            sizes[axis] = SymbolicScalar(emit("dim", value, axis=axis), text=f"{self.name}.shape[{axis}]")
            if isinstance(self.shape[axis], SymbolicScalar):
                current().symbols.setdefault(str(self.shape[axis]), sizes[axis].ir)
        cell = Cell(value, pinned=True)
        tensor.bind(cell, sizes)
        return cell


def warn_of_unwritten_outputs(
    kernel: _core.Kernel, parameters: Sequence[Parameter], cells: Sequence[Cell], rebound: Collection[str] = ()
) -> None:
    """Nothing marks an output. It is taken to be an unused parameter that is assigned to or follows all inputs."""
    written = kernel.written_parameters()
    inputs = [position for position, cell in enumerate(cells) if cell.read_at and not written[position]]
    for position, parameter in enumerate(parameters):
        if written[position]:
            continue
        is_unused = position not in inputs
        if (is_unused and position > max(inputs, default=-1)) or (
            parameter.name in rebound and (is_unused or not any(written))
        ):
            warnings.warn_explicit(
                f"`{kernel.name}` never writes `{parameter.name}`. If it is an output, store into it with "
                f"`{parameter.name}[:] = ...` or `pypto.assemble`; a plain `=` only rebinds the name",
                UserWarning,
                parameter.location.file,
                parameter.location.line,
            )
