"""Kernels that are stored as IR text."""

from __future__ import annotations

import numbers
import os
from pathlib import Path
from typing import Any

from tilewright import _core, _runtime, _settings
from tilewright._errors import KernelError, also_caught_as, user_facing


def read_kernel(path: str | os.PathLike[str]) -> _core.Kernel:
    """A file that cannot be opened raises `OSError`, and a malformed one `KernelError`."""
    name = os.fsencode(path).decode(errors="replace")
    try:
        text = Path(path).read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise KernelError("this file is not UTF-8", "save the IR text as UTF-8", _core.Location(name, line)) from None
    return _core.parse_kernel(text, name)


class LoadedKernel:
    """Call it with a tensor or a number for each parameter. It writes its results into those tensors."""

    def __init__(self, kernel: _core.Kernel) -> None:
        self._program = _runtime.Program(kernel, _settings.DEFAULT_CHIP)
        self._names = [each.name for each in kernel.parameters]

    @user_facing
    def __call__(self, *args: Any) -> None:
        if len(args) != len(self._names):
            raise also_caught_as(TypeError)(
                f"`{self._program.kernel.name}` takes {len(self._names)} arguments, got {len(args)}",
                f"pass {', '.join(self._names)}",
            )
        self._program.launch([_argument(value, name) for value, name in zip(args, self._names, strict=True)])


def _argument(value: Any, name: str) -> _runtime.Argument:
    if isinstance(value, numbers.Integral):
        return int(value)
    return float(value) if isinstance(value, numbers.Real) else _runtime.as_array(value, name)


@user_facing
def load(path: str | os.PathLike[str]) -> LoadedKernel:
    """Reads a kernel from a file of Tilewright's IR text, at any stage."""
    return LoadedKernel(read_kernel(path))
