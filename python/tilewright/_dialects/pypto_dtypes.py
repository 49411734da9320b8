"""The dtypes of `pypto`. Its two dialects spell them differently: `FP32` and `DT_FP32` are one member."""

from __future__ import annotations

import enum

from tilewright._errors import KernelError

_NIBBLE_FORMATS = {"int4": "int4", "fp4": "e2m1", "fp4_e2m1x2": "e2m1", "fp4_e1m2": "e1m2", "fp4_e1m2x2": "e1m2"}


class DataType(enum.Enum):
    """An element type: its printed name, its width in bits, its kind, and its name in the IR if it has one."""

    BOOL = DT_BOOL = ("bool", 1, "bool", "bool")
    INT4 = DT_INT4 = ("int4", 4, "signed", "")
    INT8 = DT_INT8 = ("int8", 8, "signed", "i8")
    INT16 = DT_INT16 = ("int16", 16, "signed", "i16")
    INT32 = DT_INT32 = ("int32", 32, "signed", "i32")
    INT64 = DT_INT64 = DEFAULT_CONST_INT = ("int64", 64, "signed", "i64")
    UINT4 = DT_UINT4 = ("uint4", 4, "unsigned", "")
    UINT8 = DT_UINT8 = ("uint8", 8, "unsigned", "u8")
    UINT16 = DT_UINT16 = ("uint16", 16, "unsigned", "u16")
    UINT32 = DT_UINT32 = ("uint32", 32, "unsigned", "u32")
    UINT64 = DT_UINT64 = ("uint64", 64, "unsigned", "u64")
    FP4 = DT_FP4 = DT_FP4_E2M1 = ("fp4", 4, "float", "")
    FP4_E1M2 = DT_FP4_E1M2 = ("fp4_e1m2", 4, "float", "")
    FP4_E2M1X2 = DT_FP4_E2M1X2 = ("fp4_e2m1x2", 8, "float", "")
    FP4_E1M2X2 = DT_FP4_E1M2X2 = ("fp4_e1m2x2", 8, "float", "")
    FP8 = DT_FP8 = ("fp8", 8, "float", "")
    FP8E4M3FN = DT_FP8E4M3FN = DT_FP8E4M3 = ("fp8e4m3fn", 8, "float", "f8e4m3")
    FP8E5M2 = DT_FP8E5M2 = ("fp8e5m2", 8, "float", "f8e5m2")
    FP8E8M0 = DT_FP8E8M0 = ("fp8e8m0", 8, "float", "f8e8m0")
    FP16 = DT_FP16 = ("fp16", 16, "float", "f16")
    BF16 = DT_BF16 = ("bfloat16", 16, "float", "bf16")
    FP32 = DT_FP32 = DEFAULT_CONST_FLOAT = ("fp32", 32, "float", "f32")
    DOUBLE = DT_DOUBLE = ("double", 64, "float", "f64")
    HF4 = DT_HF4 = ("hf4", 4, "float", "")
    HF8 = DT_HF8 = ("hf8", 8, "float", "hif8")
    INDEX = DT_INDEX = ("index", 64, "signed", "i64")
    TASK_ID = DT_TASK_ID = ("task_id", 64, "handle", "i64")
    BOTTOM = DT_BOTTOM = ("bottom", 0, "none", "")

    def __init__(self, text: str, bits: int, kind: str, ir_name: str) -> None:
        self._text = text
        self._bits = bits
        self._kind = kind
        self._ir_name = ir_name

    @staticmethod
    def from_ir_name(ir_name: str) -> DataType:
        return _BY_IR_NAME[ir_name]

    @property
    def ir_name(self) -> str:
        if self.nibble_format:
            raise KernelError(f"this operation does not take {self.name}", "use a dtype of 8 bits or more, and cast it")
        if not self._ir_name:
            raise KernelError(f"the dtype {self.name} is not implemented", "use another, such as INT8 or FP8E4M3FN")
        return self._ir_name

    @property
    def nibble_format(self) -> str | None:
        """For a dtype whose elements lie two to a byte, the format of its `Codec`."""
        return _NIBBLE_FORMATS.get(self._text)

    @property
    def stored_as(self) -> str:
        """The IR's dtype for its memory."""
        return "u8" if self.nibble_format else self.ir_name

    def get_bit(self) -> int:
        return self._bits

    def get_byte(self) -> int:
        return (self._bits + 7) // 8

    def is_float(self) -> bool:
        return self._kind == "float"

    def is_signed_int(self) -> bool:
        return self._kind == "signed"

    def is_unsigned_int(self) -> bool:
        return self._kind == "unsigned"

    def is_int(self) -> bool:
        return self._kind in ("signed", "unsigned")

    def to_string(self) -> str:
        return self._text

    __str__ = __repr__ = to_string


# Reversed, so that INT64 and not INDEX stands for i64.
_BY_IR_NAME = {dtype._ir_name: dtype for dtype in reversed(DataType)}

# The constants of the `pypto` module, such as `DT_FP32`.
DT_CONSTANTS = {name: dtype for name, dtype in DataType.__members__.items() if name.startswith("DT_")}
