"""The tensor dialect's enumerations."""

from tilewright._dialects.pypto_dtypes import DT_CONSTANTS as _DT_CONSTANTS
from tilewright._dialects.pypto_dtypes import DataType
from tilewright._dialects.tensor.enums import (
    AtomicType,
    CachePolicy,
    CastMode,
    DequantScaleRoundingMode,
    LogBaseType,
    OpType,
    OutType,
    PrecisionType,
    ReduceMode,
    ReLuType,
    SaturationMode,
    ScatterMode,
    StatusType,
    TileOpFormat,
    TopKAlgo,
    TransMode,
)

globals().update(_DT_CONSTANTS)
DYN, DYNAMIC, STATIC = StatusType.DYN, StatusType.DYNAMIC, StatusType.STATIC
ROUND_UP, ROUND_DOWN = DequantScaleRoundingMode.ROUND_UP, DequantScaleRoundingMode.ROUND_DOWN
