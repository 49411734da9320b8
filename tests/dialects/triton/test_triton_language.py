"""Triton's dtypes, promotion and control flow."""

import operator

import ml_dtypes
import numpy as np
import pytest
import triton
import triton.language as tl
from catalogue.cases import BF16, assert_close, normal, whole
from catalogue.triton_blocks import assert_gives, computed
from numpy.testing import assert_array_equal

from tilewright import KernelError

INTEGERS = [np.dtype(f"{sign}{size}") for sign in "iu" for size in (1, 2, 4, 8)]
FLOATS = [np.dtype(each) for each in (np.float16, BF16, np.float32)]
FP8 = [np.dtype(each) for each in (ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2)]
NUMBERS = INTEGERS + FLOATS


def samples(dtype, *shape):
    """None is 0. Sums of a few are exact."""
    signs = 1 if dtype.kind == "u" else whole(0, 2, *shape) * 2 - 1
    return (whole(1, 8, *shape) * signs).astype(dtype)


@pytest.mark.parametrize("dtype", NUMBERS, ids=str)
def test_operators_on_every_dtype(dtype):
    x, y = samples(dtype, 3, 5), samples(dtype, 5)
    is_integer = dtype in INTEGERS
    for function in (operator.add, operator.sub, operator.mul, operator.lt, operator.ge, operator.eq, operator.ne):
        assert_gives(function, [x, y], function(x, y))
    assert_gives(operator.neg, [x], -x)
    assert_gives(tl.abs, [x], abs(x))
    assert_gives(operator.truediv, [x, y], x.astype("f4") / y.astype("f4"))
    assert_gives(operator.mod, [x, y], np.fmod(x.astype("f4"), y.astype("f4")).astype(dtype if is_integer else "f4"))
    assert_gives(tl.maximum, [x, y], np.maximum(x, y).astype("f4" if dtype == BF16 else dtype))
    if is_integer:
        assert_gives(operator.floordiv, [x, y], np.trunc(x / y).astype(dtype))
        assert_gives(operator.invert, [x], ~x)
        for function in (operator.and_, operator.or_, operator.xor, operator.lshift, operator.rshift):
            assert_gives(function, [x, abs(y)], function(x, abs(y)))


@pytest.mark.parametrize("dtype", NUMBERS, ids=str)
def test_reductions_and_sorts_on_every_dtype(dtype):
    x = samples(dtype, 2, 3, 5)
    assert_gives(lambda x: tl.sum(x, 1), [x], x.sum(1, dtype=dtype))
    assert_gives(lambda x: tl.max(x, 0), [x], x.max(0).astype("f4" if dtype in FLOATS else dtype))
    assert_gives(lambda x: tl.argmin(x, 2), [x], x.astype("f4").argmin(2).astype("i4"))
    assert_gives(lambda x: tl.max(x, 1, return_indices=True)[1], [x], x.astype("f4").argmax(1).astype("i4"))
    assert_gives(lambda x: tl.cumsum(x, 1).to(tl.float32), [x], x.astype("f4").cumsum(1))
    assert_gives(lambda x: tl.sort(x, descending=True), [x], np.sort(x.astype("f4"))[..., ::-1].astype(dtype))
    assert_gives(lambda x: tl.flip(x, 1), [x], x[:, ::-1])


@pytest.mark.parametrize("source", [*NUMBERS, *FP8, np.dtype(bool)], ids=str)
def test_casts_between_every_pair(source):
    @triton.jit
    def kernel(x, outs):
        block = tl.load(x + tl.arange(0, 5))
        for i in tl.static_range(len(outs)):
            tl.store(outs[i] + tl.arange(0, 5), block.to(outs[i].dtype.element_ty))

    x = np.array([0, 1, 2, 3.5, 6]).astype(source)
    outs = tuple(np.zeros(5, each) for each in (*NUMBERS, *FP8, bool))
    kernel[(1,)](x, outs)
    for out in outs:
        assert_array_equal(out, x.astype("f4").astype(out.dtype))


@pytest.mark.parametrize(
    ("formula", "x", "expected"),
    [
        (lambda x: x.to(tl.int8), np.float32([-1.9, 200, 300]), np.int8([-1, -56, 44])),
        (lambda x: x.to(tl.int8, overflow_mode="saturate"), np.float32([-300, 200]), np.int8([-128, 127])),
        (lambda x: x.to(tl.int32), np.float32([3e9, -3e9]), np.int32([2**31 - 1, -(2**31)])),
        (lambda x: x.to(tl.float16, fp_downcast_rounding="rtz"), np.float32([2051]), np.float16([2050])),
        (lambda x: x.to(tl.int32, bitcast=True), np.float32([1]), np.int32([0x3F800000])),
        (lambda x: x + 1.5, np.float16([1]), np.float16([2.5])),
        (lambda x: x + 1.5, np.int8([1]), np.float32([2.5])),
        (lambda x: x + 100, np.int8([100]), np.int8([-56])),
        (lambda x: x + x.to(tl.uint32), np.int32([-1]), np.uint32([2**32 - 2])),
        (lambda x: x + x.to(tl.bfloat16), np.float16([1]), np.float16([2])),
        (lambda x: x, np.array([True, False]), np.int8([1, 0])),
        (lambda x: ~x, np.array([True, False]), np.array([False, True])),
        (lambda x: tl.maximum(x, 1.0), np.float32([np.nan, 2]), np.float32([1, 2])),
        (lambda x: tl.maximum(x, 1.0, tl.PropagateNan.ALL), np.float32([np.nan, 2]), np.float32([np.nan, 2])),
        (lambda x: tl.min(x, 0), np.float32([np.nan, 2, 3]), np.float32(2)),
        (lambda x: tl.where(x != 0, 6 // x, 0), np.int32([0, 3]), np.int32([0, 2])),
    ],
)
def test_known_values(formula, x, expected):
    assert_array_equal(computed(formula, [x], expected), expected)


@pytest.mark.parametrize("dtype", [np.dtype("i1"), *FLOATS, *FP8], ids=str)
@pytest.mark.parametrize("batch", [(), (2,)])
def test_dot_accumulates_in_32_bits(dtype, batch):
    a, b = samples(dtype, *batch, 5, 70), samples(dtype, *batch, 70, 3)
    assert_gives(tl.dot, [a, b], (a.astype("f4") @ b.astype("f4")).astype("i4" if dtype.kind == "i" else "f4"))


def test_a_loop_carries_scalars_blocks_tuples_and_pointers():
    @triton.jit
    def kernel(x, y, out, count):
        lanes = tl.arange(0, 4)
        pointers, pair, steps = x + lanes, (tl.zeros((4,), tl.float32), 0.0), 0
        for _ in range(count):
            pair = pair[0] + tl.load(pointers), pair[1] + 1
            pointers = y + lanes * 2
        while steps * steps < count:
            steps += 1
        tl.store(out + lanes, pair[0] * pair[1] + steps)

    x, y, out = normal(4), normal(8), normal(4)
    kernel[(1,)](x, y, out, 5)
    assert_close(out, (x + 4 * y[::2]) * 5 + 3)


def test_blocks_that_a_loop_swaps_keep_their_values():
    @triton.jit
    def kernel(out, count):
        before, now = tl.zeros((3,), tl.int32), tl.arange(0, 3)
        for _ in range(count, 0, -1):
            before, now = now, before + now
        tl.store(out + tl.arange(0, 3), before)

    out = np.zeros(3, np.int32)
    kernel[(1,)](out, 10)
    assert out.tolist() == [0, 55, 110]


def test_values_without_a_name_are_dropped():
    @triton.jit
    def kernel(out):
        first, second = 1, 2, 3
        tl.store(out, 10 * first + second)

    out = np.zeros(1, np.int32)
    kernel[(1,)](out)
    assert out[0] == 12


def test_a_program_returns_early():
    @triton.jit
    def sign(x):
        if x < 0:
            return -1
        elif x == 0:
            return 0
        return 1

    @triton.jit
    def kernel(out):
        program = tl.program_id(0)
        if program > 1 and program != 4:
            if program == 3:
                return
            program = 2
        tl.store(out + program, sign(program - 1) if program < 4 else 7)

    out = np.full(5, 9, np.int32)
    kernel[(5,)](out)
    assert out.tolist() == [-1, 0, 1, 9, 7]


def test_each_axis_of_the_grid_has_its_own_number():
    @triton.jit
    def kernel(out):
        i, j, k = tl.program_id(0), tl.program_id(1), tl.program_id(2)
        tl.store(out + (i * tl.num_programs(1) + j) * tl.num_programs(2) + k, 100 * i + 10 * j + k)

    out = np.zeros((2, 3, 4), np.int32)
    kernel[(0, 3)](out)
    assert not out.any()
    kernel[out.shape](out)
    assert_array_equal(out, np.tensordot([100, 10, 1], np.indices(out.shape), 1))


def test_an_assertion_runs_only_when_debugging(monkeypatch):
    @triton.jit
    def kernel(size):
        assert size > 4, "too small"

    kernel[(1,)](3)
    monkeypatch.setenv("TRITON_DEBUG", "1")
    with pytest.raises(KernelError, match="too small"):
        kernel[(1,)](3)


def changes_type(x):
    total = 0
    for _ in range(3):
        total += tl.load(x)
    tl.store(x, total)


def reads_after_its_loop(x):
    for i in range(3):
        last = i
    tl.store(x, last)


def set_on_one_path(x):
    if tl.load(x) > 0:
        value = 1
    tl.store(x, value)


def branches_on_a_block(x):
    if tl.arange(0, 4) > 1:
        tl.store(x, 0)


def sized_at_run_time(x):
    tl.arange(0, tl.program_id(0))


def leaves_a_loop(x):
    for _ in range(3):
        break


def indexes_a_block(x):
    tl.arange(0, 4)[1]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (changes_type, "enters a loop as int32"),
        (reads_after_its_loop, "only inside a loop"),
        (set_on_one_path, "only one path"),
        (branches_on_a_block, "must be a scalar"),
        (sized_at_run_time, "known at compile time"),
        (leaves_a_loop, "break"),
        (indexes_a_block, "only `:` and `None`"),
    ],
)
def test_what_triton_refuses_is_refused_at_its_line(function, message):
    with pytest.raises(triton.CompilationError, match=message) as caught:
        triton.jit(function)[(1,)](normal(1))
    assert __file__ in str(caught.value)
    assert caught.value.hint


def test_equal_offsets_from_both_arms_of_a_branch_belong_to_neither():
    @triton.jit
    def kernel(out, n):
        lanes = tl.arange(0, 4)
        for i in range(n):
            start = i * 4
            if i % 2 == 0:  # noqa: SIM108
                offsets = lanes + start
            else:
                offsets = start + lanes
            tl.store(out + offsets, offsets * offsets)

    out = np.zeros(16, np.int32)
    kernel[(1,)](out, 4)
    assert_array_equal(out, np.arange(16) ** 2)
