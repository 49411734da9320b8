"""TVM's scalar expressions. Its statements, passes and schedules have no counterpart here."""

# ruff: noqa: F401
from tilewright._dialects.tilelang.arithmetic import PLAIN_FUNCTIONS as _PLAIN_FUNCTIONS
from tilewright._dialects.tilelang.arithmetic import (
    And,
    Cast,
    Not,
    Or,
    Select,
    ceildiv,
    const,
    if_then_else,
    infinity,
    max_value,
    min_value,
    reinterpret,
    truncdiv,
    truncmod,
)
from tilewright._dialects.tilelang.buffers import Buffer
from tilewright._dialects.tilelang.buffers import Element as BufferLoad
from tilewright._dialects.tilelang.buffers import Region as BufferRegion
from tilewright._dialects.tilelang.program import PrimFunc
from tilewright._dialects.tilelang.scalars import Expr as PrimExpr
from tilewright._dialects.tilelang.scalars import Symbol as Var
from tilewright._errors import also_caught_as as _also_caught_as

globals().update(_PLAIN_FUNCTIONS, IntImm=Cast, FloatImm=Cast, all=And, any=Or)


def __getattr__(name: str) -> object:
    raise _also_caught_as(AttributeError)(
        f"`tvm.tir.{name}` is not implemented", "use the functions of `tilelang.language`"
    )
