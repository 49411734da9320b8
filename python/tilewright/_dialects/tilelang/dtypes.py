"""TileLang's names for element types."""

from __future__ import annotations

from tilewright._core import dtype_bytes
from tilewright._errors import also_caught_as, did_you_mean
from tilewright._runtime import HOST_DTYPE_NAMES

_NAMES = {**HOST_DTYPE_NAMES, "f8e4m3": "e4m3_float8", "f8e5m2": "e5m2_float8"}
_SPELLINGS = {
    **{name: dtype for dtype, name in (*HOST_DTYPE_NAMES.items(), *_NAMES.items())},
    "float": "f32",
    "int": "i32",
    "uint": "u32",
    "half": "f16",
}
# The unit of on-chip addressing, and the amount that one repeat of a vector instruction handles.
BLOCK_BYTES = 32
REPEAT_BYTES = 256


def ir_dtype(name: object) -> str:
    """The IR's name for a dtype that a user wrote: a string, a `DataType` or a constructor such as `T.float32`."""
    spelling = str(name).removeprefix("torch.")
    if spelling not in _SPELLINGS:
        hint = did_you_mean(spelling, _SPELLINGS) or "use one of: " + ", ".join(_NAMES.values())
        raise also_caught_as(ValueError)(f"`{spelling}` is not a supported dtype", hint)
    return _SPELLINGS[spelling]


def per_block(dtype: str) -> int:
    return BLOCK_BYTES // dtype_bytes(dtype)


class DataType(str):
    """A dtype's usual name, which also knows its size."""

    __slots__ = ()

    def __new__(cls, name: object) -> DataType:
        return super().__new__(cls, _NAMES[ir_dtype(name)])

    @classmethod
    def of(cls, dtype: str) -> DataType:
        return cls(_NAMES[dtype])

    @property
    def bits(self) -> int:
        return 1 if self == "bool" else 8 * self.itemsize()

    @property
    def lanes(self) -> int:
        return 1

    def itemsize(self) -> int:
        return dtype_bytes(ir_dtype(self))
