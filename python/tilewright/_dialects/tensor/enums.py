"""The dialect's enumerations."""

from enum import Enum, IntEnum


class _Named(Enum):
    def __repr__(self) -> str:
        return f"{type(self).__name__}.{self.name}"


class StatusType(_Named):
    """An axis in an annotation: a `STATIC` one recompiles when its size changes, and a `DYNAMIC` one does not."""

    DYN = "DYN"
    DYNAMIC = "DYNAMIC"
    STATIC = "STATIC"


class RunMode(IntEnum):
    NPU = 0
    SIM = 1


class CompStage(_Named):
    ALL_COMPLETE = 0
    TENSOR_GRAPH = 1
    TILE_GRAPH = 2
    EXECUTE_GRAPH = 3
    CODEGEN_INSTRUCTION = 4
    CODEGEN_BINARY = 5


class PassConfigKey(_Named):
    KEY_DUMP_GRAPH = "dump_graph"


class TileOpFormat(_Named):
    TILEOP_ND = 0
    TILEOP_NZ = 1


class CachePolicy(_Named):
    NONE_CACHEABLE = 0


class CastMode(_Named):
    CAST_NONE = 0
    CAST_RINT = 1
    CAST_ROUND = 2
    CAST_FLOOR = 3
    CAST_CEIL = 4
    CAST_TRUNC = 5
    CAST_ODD = 6


class SaturationMode(_Named):
    ON = 0
    OFF = 1


class PrecisionType(_Named):
    INTRINSIC = 0
    HIGH_PRECISION = 1


class ReLuType(_Named):
    NO_RELU = 0
    RELU = 1


class TransMode(_Named):
    CAST_NONE = 0
    CAST_RINT = 1
    CAST_ROUND = 2


class DequantScaleRoundingMode(_Named):
    ROUND_UP = 0
    ROUND_DOWN = 1


class TopKAlgo(_Named):
    MERGE_SORT = 0
    RADIX_SELECT = 1


class ScatterMode(_Named):
    NONE = 0
    ADD = 1
    MULTIPLY = 2


class ReduceMode(_Named):
    ATOMIC_ADD = 0


class AtomicType(_Named):
    SET = 0
    ADD = 1


class OpType(_Named):
    EQ = 0
    NE = 1
    LT = 2
    LE = 3
    GT = 4
    GE = 5


class OutType(_Named):
    BOOL = 0
    BIT = 1


class LogBaseType(_Named):
    LOG_E = 0
    LOG_2 = 1
    LOG_10 = 2
