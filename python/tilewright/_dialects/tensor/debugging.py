"""Upstream's aids for checking its compiler passes. They act only under the verify option `enable_pass_verify`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tilewright._dialects.tensor.compilation import emit
from tilewright._dialects.tensor.options import get_verify_options
from tilewright._dialects.tensor.scalar import SymbolicScalar, SymInt, symbolic
from tilewright._dialects.tensor.tensor import Tensor
from tilewright._errors import KernelError
from tilewright._notice import notice
from tilewright._staging import region


def _is_verifying() -> bool:
    return bool(get_verify_options()["enable_pass_verify"])


def pass_verify_print(*values: Any, cond: SymInt = 1) -> None:
    """Prints tensors and scalars at run time, wherever `cond` holds."""
    if not _is_verifying():
        return
    staged = [each for each in values if isinstance(each, Tensor | SymbolicScalar)]
    parts = ("%s" if isinstance(each, Tensor | SymbolicScalar) else str(each).replace("%", "%%") for each in values)
    with region("if", symbolic(cond)):
        emit("print", staged, format="".join(parts) + "\n")


def pass_verify_save(tensor: Tensor, fname: str, cond: SymInt = 1, **scalars: SymInt) -> None:
    if _is_verifying():
        raise KernelError(
            "`pass_verify_save` is not implemented", "print with `pass_verify_print`, or store into an extra output"
        )


def set_verify_golden_data(in_out_tensors: Sequence[Any] | None = None, goldens: Sequence[Any] | None = None) -> None:
    notice("`set_verify_golden_data` checks the vendor compiler's passes, which do not run here; compare the outputs")
