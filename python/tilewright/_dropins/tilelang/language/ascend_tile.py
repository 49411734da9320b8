"""`T.tile`: the vector core's instructions."""

# ruff: noqa: F401
from tilewright._dialects.tilelang.conversion import cast
from tilewright._dialects.tilelang.conversion import round_ as round
from tilewright._dialects.tilelang.elementwise import FUNCTIONS as _FUNCTIONS
from tilewright._dialects.tilelang.elementwise import (
    abs_experiment,
    arith_progression,
    axpy,
    binary_op,
    broadcast,
    clamp,
    clamp_max,
    clamp_min,
    clear,
    createvecindex,
    fill,
    leaky_relu,
    mins_experiment,
    mul_add_dst,
    row_expand_mul,
    scalar_op,
    sigmoid,
    silu,
    sub_experiment,
    transpose,
    unary_op,
)
from tilewright._dialects.tilelang.repeats import (
    bilinear_interpolation,
    block_reduce_max,
    block_reduce_min,
    block_reduce_sum,
    brcb,
    fill_experiment,
    gatherb,
    gathermask_experiment,
    reduce_sum_experiment,
    reduce_sum_mask_experiment,
    row_expand_div_experiment,
    row_expand_mul_experiment,
    row_expand_sub_experiment,
    sum_experiment,
    wholereducemax,
    wholereducemin,
    wholereducesum,
)
from tilewright._dialects.tilelang.repeats import brcb as brcb_experiment
from tilewright._dialects.tilelang.repeats import (
    datacachecleanandinvalid_experiment as datacachecleanandinvalid_experiment,
)
from tilewright._dialects.tilelang.selection import compare, gather, gather_mask, select
from tilewright._dialects.tilelang.sorting import init_sort_buf, merge_sort, sort, sort32, topk
from tilewright._dialects.tilelang.transfers import atomic_add

globals().update(_FUNCTIONS)
