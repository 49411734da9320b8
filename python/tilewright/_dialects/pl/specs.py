"""Descriptions of arguments, from which scripts make their test data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any


@dataclass
class TensorSpec:
    """`init_value` is a number, a tensor, one of torch's factories, or a function of no arguments."""

    name: str
    shape: list[int]
    dtype: Any
    init_value: Any = None
    is_output: bool = False

    def create_tensor(self) -> Any:
        import torch

        initial = 0 if self.init_value is None else self.init_value
        if isinstance(initial, int | float):
            return torch.full(self.shape, initial, dtype=self.dtype)
        if any(initial is factory for factory in (torch.randn, torch.rand, torch.zeros, torch.ones)):
            return initial(self.shape, dtype=self.dtype)
        return torch.as_tensor(initial() if callable(initial) else initial, dtype=self.dtype)


@dataclass
class ScalarSpec:
    name: str
    value: int | float
    ctype: str = "int64"
