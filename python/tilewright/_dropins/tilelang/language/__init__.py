"""The kernel language, usually imported as `T`."""

from tilewright._dialects.tilelang.allocation import alloc_L0A as alloc_L0A
from tilewright._dialects.tilelang.allocation import alloc_L0B as alloc_L0B
from tilewright._dialects.tilelang.allocation import alloc_L0C as alloc_L0C
from tilewright._dialects.tilelang.allocation import alloc_L1 as alloc_L1
from tilewright._dialects.tilelang.allocation import alloc_buffer as alloc_buffer
from tilewright._dialects.tilelang.allocation import alloc_fragment as alloc_fragment
from tilewright._dialects.tilelang.allocation import alloc_shared as alloc_shared
from tilewright._dialects.tilelang.allocation import alloc_ub as alloc_ub
from tilewright._dialects.tilelang.allocation import alloc_var as alloc_var
from tilewright._dialects.tilelang.allocation import annotate_address as annotate_address
from tilewright._dialects.tilelang.allocation import reinterpretcast as reinterpretcast
from tilewright._dialects.tilelang.allocation import reshape as reshape
from tilewright._dialects.tilelang.allocation import view as view
from tilewright._dialects.tilelang.arithmetic import And as And
from tilewright._dialects.tilelang.arithmetic import Cast as Cast
from tilewright._dialects.tilelang.arithmetic import Not as Not
from tilewright._dialects.tilelang.arithmetic import Or as Or
from tilewright._dialects.tilelang.arithmetic import Select as Select
from tilewright._dialects.tilelang.arithmetic import Cast as FloatImm
from tilewright._dialects.tilelang.arithmetic import Cast as IntImm
from tilewright._dialects.tilelang.arithmetic import truncmod as Mod
from tilewright._dialects.tilelang.arithmetic import cast as cast
from tilewright._dialects.tilelang.arithmetic import ceildiv as ceildiv
from tilewright._dialects.tilelang.arithmetic import clamp as clamp
from tilewright._dialects.tilelang.arithmetic import clz as clz
from tilewright._dialects.tilelang.arithmetic import const as const
from tilewright._dialects.tilelang.arithmetic import dyn as dyn
from tilewright._dialects.tilelang.arithmetic import exp10 as exp10
from tilewright._dialects.tilelang.arithmetic import if_then_else as if_then_else
from tilewright._dialects.tilelang.arithmetic import infinity as infinity
from tilewright._dialects.tilelang.arithmetic import isfinite as isfinite
from tilewright._dialects.tilelang.arithmetic import isinf as isinf
from tilewright._dialects.tilelang.arithmetic import isnan as isnan
from tilewright._dialects.tilelang.arithmetic import ldexp as ldexp
from tilewright._dialects.tilelang.arithmetic import likely as likely
from tilewright._dialects.tilelang.arithmetic import max_value as max_value
from tilewright._dialects.tilelang.arithmetic import min_value as min_value
from tilewright._dialects.tilelang.arithmetic import popcount as popcount
from tilewright._dialects.tilelang.arithmetic import reinterpret as reinterpret
from tilewright._dialects.tilelang.arithmetic import round_away as round
from tilewright._dialects.tilelang.arithmetic import sigmoid as sigmoid
from tilewright._dialects.tilelang.arithmetic import truncdiv as truncdiv
from tilewright._dialects.tilelang.arithmetic import truncmod as truncmod
from tilewright._dialects.tilelang.compilation import meta_var as meta_var
from tilewright._dialects.tilelang.control import Else as Else
from tilewright._dialects.tilelang.control import If as If
from tilewright._dialects.tilelang.control import Kernel as Kernel
from tilewright._dialects.tilelang.control import Parallel as Parallel
from tilewright._dialects.tilelang.control import Persistent as Persistent
from tilewright._dialects.tilelang.control import Pipelined as Pipelined
from tilewright._dialects.tilelang.control import Scope as Scope
from tilewright._dialects.tilelang.control import Then as Then
from tilewright._dialects.tilelang.control import get_block_binding as get_block_binding
from tilewright._dialects.tilelang.control import grid as grid
from tilewright._dialects.tilelang.control import loop_break as loop_break
from tilewright._dialects.tilelang.control import serial as serial
from tilewright._dialects.tilelang.control import serial as unroll
from tilewright._dialects.tilelang.control import serial as vectorized
from tilewright._dialects.tilelang.control import serial as parallel
from tilewright._dialects.tilelang.control import use_swizzle as use_swizzle
from tilewright._dialects.tilelang.control import use_swizzle as npu_use_swizzle
from tilewright._dialects.tilelang.conversion import set_deq_scale as set_deq_scale
from tilewright._dialects.tilelang.hints import annotate_layout as annotate_layout
from tilewright._dialects.tilelang.hints import func_attr as func_attr
from tilewright._dialects.tilelang.printing import dump_tensor as dump_tensor
from tilewright._dialects.tilelang.printing import printf as printf
from tilewright._dialects.tilelang.products import gemm_v0 as gemm_v0
from tilewright._dialects.tilelang.products import mma as mma
from tilewright._dialects.tilelang.program import Tensor as Tensor
from tilewright._dialects.tilelang.program import Tensor as Buffer
from tilewright._dialects.tilelang.program import macro as macro
from tilewright._dialects.tilelang.program import prim_func as prim_func
from tilewright._dialects.tilelang.reductions import reduce as reduce
from tilewright._dialects.tilelang.reductions import reduce_max as reduce_max
from tilewright._dialects.tilelang.reductions import reduce_min as reduce_min
from tilewright._dialects.tilelang.reductions import reduce_sum as reduce_sum
from tilewright._dialects.tilelang.scalars import Symbol as symbolic
from tilewright._dialects.tilelang.scalars import Symbol as dynamic
from tilewright._dialects.tilelang.synchronisation import barrier_all as barrier_all
from tilewright._dialects.tilelang.synchronisation import clear_flag as clear_flag
from tilewright._dialects.tilelang.synchronisation import init_flag as init_flag
from tilewright._dialects.tilelang.synchronisation import pipe_barrier as pipe_barrier
from tilewright._dialects.tilelang.synchronisation import set_cross_flag as set_cross_flag
from tilewright._dialects.tilelang.synchronisation import set_flag as set_flag
from tilewright._dialects.tilelang.synchronisation import sync_all as sync_all
from tilewright._dialects.tilelang.synchronisation import wait_cross_flag as wait_cross_flag
from tilewright._dialects.tilelang.synchronisation import wait_flag as wait_flag
from tilewright._dialects.tilelang.transfers import copy as copy
from tilewright._dialects.tilelang.arithmetic import PLAIN_FUNCTIONS as _PLAIN_FUNCTIONS
from tilewright._dialects.tilelang.arithmetic import SCALAR_TYPES as _SCALAR_TYPES
from tilewright._errors import also_caught_as as _also_caught_as

from . import ascend_tile as tile
from . import reduce_ascend as reduce_ascend

globals().update(_PLAIN_FUNCTIONS, **_SCALAR_TYPES)

# Names from TileLang for GPUs that do not compile for Ascend, and what to write instead.
_FOR_GPUS = {
    "alloc_local": "T.alloc_var for a scalar, or T.alloc_ub",
    "gemm": "T.gemm_v0",
    "fill": "T.tile.fill",
    "clear": "T.tile.clear",
    "print": "T.printf or T.dump_tensor",
    "ws": "T.Scope",
    "cumsum": "a T.serial loop",
    "c2d_im2col": "a T.copy for each row",
    "dp4a": "T.gemm_v0",
    **dict.fromkeys(("atomic_add", "atomic_addx2", "atomic_addx4"), "T.tile.atomic_add"),
    **dict.fromkeys(("reduce_abssum", "reduce_absmax"), "T.tile.abs, and then a reduction"),
    **dict.fromkeys(("any_of", "all_of"), "T.reduce_max or T.reduce_min"),
    **dict.fromkeys(("get_thread_binding", "get_thread_bindings"), "the `vid` that T.Kernel gives"),
}


def __getattr__(name: str) -> object:
    if name in _FOR_GPUS:
        raise _also_caught_as(AttributeError)(f"`T.{name}` is not supported on Ascend", f"use {_FOR_GPUS[name]}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}", name=name)
