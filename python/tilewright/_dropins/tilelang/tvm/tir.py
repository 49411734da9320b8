"""TVM's scalar expressions. Its statements, passes and schedules have no counterpart here."""

from tilewright._dialects.tilelang import arithmetic as _arithmetic
from tilewright._dialects.tilelang.arithmetic import (
    And,
    Cast,
    Or,
)
from tilewright._errors import also_caught_as as _also_caught_as

globals().update(_arithmetic.PLAIN_FUNCTIONS, IntImm=Cast, FloatImm=Cast, all=And, any=Or)


def __getattr__(name: str) -> object:
    raise _also_caught_as(AttributeError)(
        f"`tvm.tir.{name}` is not implemented", "use the functions of `tilelang.language`"
    )
