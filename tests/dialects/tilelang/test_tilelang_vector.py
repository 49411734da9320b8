"""`T.tile` and the reductions, against NumPy."""

import numpy as np
import pytest
import tilelang.language as T
from numpy.testing import assert_allclose, assert_array_equal

from tilewright import KernelError

UNARY = {
    "abs": np.abs,
    "cos": np.cos,
    "exp": np.exp,
    "ln": np.log,
    "reciprocal": np.reciprocal,
    "relu": lambda x: np.maximum(x, 0),
    "rsqrt": lambda x: x**-0.5,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "silu": lambda x: x / (1 + np.exp(-x)),
    "sin": np.sin,
    "sqrt": np.sqrt,
}
BINARY = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "max": np.maximum,
    "min": np.minimum,
    "pow": np.power,
}
COMPARISONS = {"EQ": np.equal, "NE": np.not_equal, "GT": np.greater, "GE": np.greater_equal}
COMPARISONS |= {"LT": np.less, "LE": np.less_equal}


def f32(*shape):
    return np.zeros(shape, np.float32)


def normal(rng, *shape, dtype=np.float32):
    return rng.standard_normal(shape).astype(dtype)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize("name", UNARY)
def test_unary(on_vector_core, rng, name, dtype):
    x = normal(rng, 4, 32, dtype=dtype)
    x = np.abs(x) + dtype(0.1) if name in ("ln", "sqrt", "rsqrt") else x
    result, _ = on_vector_core(getattr(T.tile, name), np.zeros_like(x), x)
    assert_allclose(result, UNARY[name](x.astype(np.float64)), rtol=4 * np.finfo(dtype).eps, atol=1e-7)


@pytest.mark.parametrize("name", BINARY)
def test_binary_takes_a_buffer_a_scalar_or_an_element(on_vector_core, rng, name):
    x, y = np.abs(normal(rng, 4, 32)) + 1, normal(rng, 128)
    op = getattr(T.tile, name)

    def body(out, x, y):
        op(out[0, :, :], x, y)
        op(out[1, :, :], x, 1.5)
        op(out[2, :, :], x, y[5])

    result, *_ = on_vector_core(body, f32(3, 4, 32), x, y)
    assert_allclose(result, [BINARY[name](x, other) for other in (y.reshape(4, 32), 1.5, y[5])], rtol=1e-6)


def test_dividing_by_a_scalar_multiplies_by_its_rounded_reciprocal(on_vector_core):
    x = np.arange(1, 129, dtype=np.float16)
    (result,) = on_vector_core(lambda x: T.tile.div(x, x, 3), x)
    assert_array_equal(result, x * np.float16(1 / 3))
    assert (result != x / np.float16(3)).any()


def test_an_element_operand_uses_only_its_first_index(on_vector_core, rng, capsys):
    x, y = normal(rng, 8), normal(rng, 4, 8)
    result, _ = on_vector_core(lambda x, y: T.tile.add(x, x, y[2, 1]), x, y)
    assert_array_equal(result, x + y.flat[2])
    assert "only the first index counts" in capsys.readouterr().err


def test_a_column_slice_is_taken_as_consecutive_elements(on_vector_core, capsys):
    (result,) = on_vector_core(lambda x: T.tile.fill(x[:, 8:16], 1), f32(4, 16))
    assert_array_equal(np.flatnonzero(result), np.arange(8, 40))
    assert "consecutive elements" in capsys.readouterr().err


def test_integer_operations_wrap(on_vector_core, rng):
    x, y = rng.integers(-(2**31), 2**31, (2, 64), dtype=np.int32)

    def body(out, x, y):
        T.tile.bitwise_and(out[0, :], x, y)
        T.tile.bitwise_or(out[1, :], x, y)
        T.tile.bitwise_xor(out[2, :], x, y)
        T.tile.bitwise_not(out[3, :], x)
        T.tile.bitwise_lshift(out[4, :], x, 3)
        T.tile.bitwise_rshift(out[5, :], x, 3)
        T.tile.mul(out[6, :], x, 1664525)

    result, *_ = on_vector_core(body, np.zeros((7, 64), np.int32), x, y)
    assert_array_equal(result, [x & y, x | y, x ^ y, ~x, x << 3, x >> 3, x * np.int32(1664525)])


def test_scalar_and_counted_operations(on_vector_core, rng):
    old, x, y = normal(rng, 11, 64), 3 * normal(rng, 64), normal(rng, 64)

    def body(out, x, y):
        T.tile.leaky_relu(out[0, :], x, 0.25)
        T.tile.axpy(out[1, :], x, 0.5)
        T.tile.mul_add_dst(out[2, :], x, y)
        T.tile.clear(out[3, :])
        T.tile.clamp(out[4, :], x, -1.0, 2.0, 40)
        T.tile.clamp_min(out[5, :], x, -1.0, 40)
        T.tile.clamp_max(out[6, :], x, 2.0, 40)
        T.tile.round(out[7, :], x, 40)
        T.tile.sub_experiment(out[8, :], x, y, 40)
        T.tile.abs_experiment(out[9, :], x, 40)
        T.tile.mins_experiment(out[10, :], x, 1, 40)

    result, *_ = on_vector_core(body, old, x, y)
    expected = old.copy()
    expected[:4] = np.where(x >= 0, x, x / 4), old[1] + x / 2, old[2] + x * y, 0 * x
    counted = [x.clip(-1, 2), x.clip(-1), x.clip(None, 2), np.rint(x), x - y, np.abs(x), x.clip(None, 1)]
    expected[4:, :40] = np.array(counted)[:, :40]
    assert_array_equal(result, expected)


def test_half_precision_products_accumulate_with_one_rounding(on_vector_core, rng):
    old, x, y = (normal(rng, 128, dtype=np.float16) for _ in range(3))
    result, *_ = on_vector_core(T.tile.mul_add_dst, old, x, y)
    assert_array_equal(result, (old + x.astype(np.float32) * y).astype(np.float16))


def test_a_buffer_of_one_element_serves_as_a_scalar(on_vector_core):
    result, _ = on_vector_core(T.tile.fill, f32(8), np.float32([3]))
    assert_array_equal(result, [3] * 8)


def test_ramps(on_vector_core):
    def body(first, second):
        T.tile.createvecindex(first, 5)
        T.tile.arith_progression(second, 1.0, 0.5, 10)

    first, second = on_vector_core(body, np.zeros((2, 16), np.int32), f32(16))
    assert_array_equal(first.ravel(), np.arange(5, 37))
    assert_array_equal(second, [*np.arange(1, 6, 0.5), *[0] * 6])


@pytest.mark.parametrize("dtype", [np.int32, np.float32])
@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("CAST_RINT", [-2, -2, 0, 0, 2, 2, 3, 7]),
        ("CAST_ROUND", [-3, -2, 0, 1, 2, 3, 3, 7]),
        ("CAST_FLOOR", [-3, -2, -1, 0, 1, 2, 2, 7]),
        ("CAST_CEIL", [-2, -1, 0, 1, 2, 3, 3, 7]),
        ("CAST_TRUNC", [-2, -1, 0, 0, 1, 2, 2, 7]),
    ],
)
def test_cast_rounds(on_vector_core, mode, expected, dtype):
    x = np.array([-2.5, -1.5, -0.25, 0.5, 1.5, 2.5, 2.75, 7], np.float32)
    result, _ = on_vector_core(lambda out, x: T.tile.cast(out, x, mode, 8), np.zeros(8, dtype), x)
    assert_array_equal(result, expected)


def test_cast_saturates_and_rounds_to_odd(on_vector_core):
    def body(small, x, odd, y):
        T.tile.cast(small, x, "CAST_NONE", 2)
        T.tile.cast(odd, y, "CAST_ODD", 2)

    arrays = np.zeros(2, np.int8), np.float16([300, -300]), np.zeros(2, np.float16), np.float32([2048.5, 2048])
    small, _, odd, _ = on_vector_core(body, *arrays)
    assert (small.tolist(), odd.tolist()) == ([127, -128], [2050, 2048])


def test_the_dequantisation_scale_applies_to_later_casts(on_vector_core):
    def body(out, x):
        T.set_deq_scale(0.25)
        T.tile.cast(out, x, "CAST_NONE", 16)

    result, _ = on_vector_core(body, np.zeros(16, np.float16), np.arange(16, dtype=np.int32))
    assert_array_equal(result, np.arange(16) / 4)


@pytest.mark.parametrize(
    ("source", "target", "axis", "as_matrix"),
    [
        ((8,), (4, 8), None, (1, 8)),
        ((4,), (4, 8), None, (4, 1)),
        ((8,), (8, 8), None, (1, 8)),
        ((8,), (8, 8), 1, (8, 1)),
        ((4, 1), (4, 8), None, (4, 1)),
        ((1, 8), (4, 8), 0, (1, 8)),
        ((1,), (8,), None, (1,)),
    ],
)
def test_broadcast(on_vector_core, rng, source, target, axis, as_matrix):
    x = normal(rng, *source)
    result, _ = on_vector_core(lambda out, x: T.tile.broadcast(out, x, axis), f32(*target), x)
    assert_array_equal(result, np.broadcast_to(x.reshape(as_matrix), target))


def test_transpose_and_row_products(on_vector_core, rng):
    x, scale = normal(rng, 16, 32), normal(rng, 16)

    def body(out, x, scale):
        T.tile.row_expand_mul(x, x, scale)
        T.tile.transpose(out, x)

    result, *_ = on_vector_core(body, f32(32, 16), x, scale, target="pto")
    assert_array_equal(result, x.T * scale)


@pytest.mark.parametrize("mode", COMPARISONS)
def test_compare_writes_one_bit_for_each_element(on_vector_core, rng, mode):
    x, y = rng.integers(0, 3, (2, 2, 64)).astype(np.float32)

    def body(mask, x, y):
        T.tile.compare(mask[0, :], x, y, mode)
        T.tile.compare(mask[1, :], x, 1.0, mode)

    mask, *_ = on_vector_core(body, np.zeros((2, 16), np.uint8), x, y)
    expected = [np.packbits(COMPARISONS[mode](x, other), bitorder="little") for other in (y, 1)]
    assert_array_equal(mask, expected)


def test_select(on_vector_core, rng):
    x, y, bits = normal(rng, 2, 64), normal(rng, 2, 64), rng.random((2, 64)) < 0.5

    def body(out, mask, x, y):
        T.tile.select(out[0, :, :], mask, x, y, "VSEL_TENSOR_TENSOR_MODE")
        T.tile.select(out[1, :, :], mask, x, 7.0, "VSEL_TENSOR_SCALAR_MODE")
        T.tile.select(out[2, :, :], mask, x, y, "VSEL_CMPMASK_SPR")

    result, *_ = on_vector_core(body, f32(3, 2, 64), np.packbits(bits, bitorder="little"), x, y)
    assert_array_equal(result, [np.where(bits, x, y), np.where(bits, x, 7), np.where(bits[0], x, y)])


def test_gather_counts_bytes(on_vector_core, rng):
    x, positions = normal(rng, 4, 16), rng.integers(0, 56, 32)
    offsets = (4 * positions).astype(np.uint32)
    result, *_ = on_vector_core(lambda out, x, offsets: T.tile.gather(out, x, offsets, 32), f32(32), x, offsets)
    assert_array_equal(result, x.flat[positions + 8])


@pytest.mark.parametrize(
    ("pattern", "kept"),
    [("P0101", np.s_[::2]), ("P1010", np.s_[1::2]), ("P1111", np.s_[:])]
    + [(f"P{1 << bit:04b}", np.s_[bit::4]) for bit in range(4)],
)
def test_gather_mask_patterns(on_vector_core, rng, pattern, kept):
    x = normal(rng, 64)
    result, _ = on_vector_core(lambda out, x: T.tile.gather_mask(out, x, pattern), np.zeros_like(x[kept]), x)
    assert_array_equal(result, x[kept])


def test_gather_mask_scales_its_positions_in_place(on_vector_core, rng):
    x, positions = normal(rng, 64), rng.integers(0, 64, 8).astype(np.uint32)
    result, _, scaled = on_vector_core(T.tile.gather_mask, f32(8), x, positions)
    assert_array_equal(result, x[positions])
    assert_array_equal(scaled, 4 * positions)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_sort_and_topk_give_indices_as_numbers(on_vector_core, rng, dtype):
    x = normal(rng, 1, 160, dtype=dtype)

    def body(ordered, best, x):
        T.tile.sort(ordered, x, 131)
        T.tile.topk(best, x, 8, 131)

    ordered, best, after = on_vector_core(body, np.zeros(320, dtype), np.zeros(16, dtype), x)
    order = np.argsort(-x[0, :131], kind="stable")
    assert_array_equal(ordered[:262].reshape(-1, 2).T, [x[0, order], order])
    assert_array_equal(best, ordered[:16])
    assert np.isneginf(after[0, 131:]).all()


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_sort32_and_merge_sort_use_the_hardware_record(on_vector_core, rng, dtype):
    record = np.dtype({"names": ["value", "index"], "formats": [dtype, np.uint32], "offsets": [0, 4]})
    x, width = normal(rng, 96, dtype=dtype), 32 * 8 // np.dtype(dtype).itemsize

    def body(merged, runs, x, indices):
        T.tile.sort32(runs, x, indices)
        T.tile.merge_sort(merged, runs[0, :], runs[1, :], runs[2, :])

    blank = np.zeros((3, width), dtype)
    merged, runs, *_ = on_vector_core(body, blank, blank, x, np.arange(96, dtype=np.uint32))
    assert_array_equal(runs.view(record)["value"], -np.sort(-x.reshape(3, 32)))
    assert_array_equal(merged.view(record)["index"].ravel(), np.argsort(-x, kind="stable"))
    assert_array_equal(merged.view(record)["value"].ravel(), -np.sort(-x))


def test_init_sort_buf(on_vector_core):
    (result,) = on_vector_core(lambda x: T.tile.init_sort_buf(x, 64, 0), f32(128))
    assert np.isneginf(result[:64:2]).all()
    assert_array_equal(result.view(np.int32)[1::2], [-1] * 32 + [0] * 32)


@pytest.mark.parametrize("dim", [0, 1, -1, -2])
@pytest.mark.parametrize(("name", "ufunc"), [("sum", np.add), ("max", np.maximum), ("min", np.minimum)])
def test_reductions_replace_or_merge(on_vector_core, rng, name, ufunc, dim):
    x = normal(rng, 8, 16)
    expected = ufunc.reduce(x, dim)
    old, reduce = normal(rng, *expected.shape), getattr(T, f"reduce_{name}")

    def body(x, replaced, merged):
        reduce(x, replaced, dim)
        reduce(x, merged, dim, False)

    _, replaced, merged = on_vector_core(body, x, np.expand_dims(old, dim), old)
    assert_allclose(replaced.ravel(), expected, atol=1e-5)
    assert_allclose(merged, ufunc(old, expected), atol=1e-5)


def test_reductions_of_rows_slices_and_real_shapes(on_vector_core, rng):
    x = normal(rng, 2, 4, 8)

    def body(x, out):
        T.reduce_sum(x[1, :, :], out[0, :4])
        T.reduce_max(T.reshape(x, (8, 8)), out[1, :], real_shape=[0, 5])
        T.reduce_min(T.reshape(x, (8, 8)), out[2, :], 0, [3, 8])
        T.reduce_max(T.reshape(x, 64), out[3, :1])

    _, out = on_vector_core(body, x, f32(4, 8))
    assert_allclose(out[0, :4], x[1].sum(1), atol=1e-5)
    assert_array_equal(out[1:3], [x.reshape(8, 8)[:, :5].max(1), x[0, :3].min(0)])
    assert out[3, 0] == x.max()


@pytest.mark.parametrize(
    ("body", "caught_as", "message"),
    [
        (lambda x, y: T.reduce_sum(x, y, dim=2), ValueError, "cannot be reduced along dim=2"),
        (lambda x, y: T.reduce_sum(x, y, dim=0), ValueError, "gives 64 or 1x64, but the output is 4"),
        (lambda x, y: T.reduce_sum(x, y, real_shape=[4, 65]), ValueError, "exceeds buffer extent"),
        (lambda x, y: T.reduce_sum(x, y, real_shape=[4]), ValueError, "must have length 2"),
        (lambda x, y: T.reduce_sum(x, y, -1, True, clear=True), TypeError, "multiple values for clear"),
        (lambda x, y: T.tile.add(x, x, y), AssertionError, "4x64 and 4"),
        (lambda x, y: T.tile.broadcast(x, y, 0), ValueError, "1x4 cannot be broadcast to 4x64"),
        (lambda x, y: T.tile.cast(x, x, "RINT", 4), AssertionError, "use one of: CAST_NONE"),
        (lambda x, y: T.tile.compare(x, y, 0.0, "EQ"), KernelError, "multiple of 256 bytes, got 16"),
        (lambda x, y: T.tile.select(x, y, x, 1.0, "VSEL_CMPMASK_SPR"), AssertionError, "cannot take 1.0"),
        (lambda x, y: T.tile.exp(x, 3), TypeError, "a buffer or a slice of one is needed here, got 3"),
        (lambda x, y: T.tile.cast(x, x, "CAST_RINT", 10**6), KernelError, "out of bounds"),
    ],
)
def test_mistakes(on_vector_core, body, caught_as, message):
    with pytest.raises(caught_as, match=message) as caught:
        on_vector_core(body, f32(4, 64), f32(4))
    assert isinstance(caught.value, KernelError)
