import ml_dtypes
import numpy as np
import pypto.language as pl
import pytest

both_levels = pytest.mark.parametrize("tiles", [False, True], ids=["tensor", "tile"])

UNARY = {
    "neg": np.negative,
    "abs": np.abs,
    "relu": lambda x: np.maximum(x, 0),
    "exp": np.exp,
    "sin": np.sin,
    "cos": np.cos,
    "log": np.log,
    "sqrt": np.sqrt,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "recip": np.reciprocal,
}
BINARY = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "maximum": np.maximum,
    "minimum": np.minimum,
    "rem": np.mod,
    "fmod": np.fmod,
}
BITWISE = {
    "and_": np.bitwise_and,
    "or_": np.bitwise_or,
    "xor": np.bitwise_xor,
    "shl": np.left_shift,
    "shr": np.right_shift,
}
EXPANSIONS = {
    **{name: BINARY[name] for name in ("add", "sub", "mul", "div")},
    "max": np.maximum,
    "min": np.minimum,
    "expdif": lambda x, y: np.exp(x - y),
}
COMPARISONS = [np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal]


@pytest.mark.parametrize("name", UNARY)
def test_unary(check, normal, name):
    x = normal(5, 19)
    with np.errstate(invalid="ignore"):
        check(getattr(pl, name), [x], UNARY[name](x), tolerance=1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("name", BINARY)
def test_binary(check, normal, name, dtype):
    x, y = normal(5, 19, dtype=dtype), normal(5, 19, dtype=dtype)
    check(getattr(pl, name), [x, y], BINARY[name](x, y))
    check(lambda x: getattr(pl.tile, name + "s")(x, -0.75), [x], BINARY[name](x, dtype(-0.75)), tiles=True)


@pytest.mark.parametrize("name", BITWISE)
def test_bitwise(check, name):
    x = np.arange(-24, 24, dtype=np.int16).reshape(3, 16) * 37
    y = np.abs(x) % 7
    check(getattr(pl, name), [x, y], BITWISE[name](x, y))
    check(lambda x: pl.not_(getattr(pl, name.rstrip("_") + "s")(x, 3)), [x], ~BITWISE[name](x, 3))


def test_operators_take_a_scalar_on_either_side(check, normal):
    x, y = normal(4, 8), normal(4, 8)
    check(lambda x, y: 1 - x * y / 2 + -x, [x, y], 1 - x * y / 2 + -x)


def test_three_operand_forms(check, normal):
    x, y, z = normal(4, 8), normal(4, 8), normal(4, 8)
    check(pl.addc, [x, y, z], x + y + z, tiles=True)
    check(pl.subc, [x, y, z], x - y + z, tiles=True)
    check(lambda x, z: pl.subsc(x, 2.0, z), [x, z], x - 2 + z, tiles=True)
    check(pl.prelu, [x, y, z], np.where(x > 0, x, x * y), tiles=True)
    check(lambda x: pl.lrelu(x, 0.25), [x], np.where(x > 0, x, x / 4), tiles=True)


def test_partial_operations_copy_where_one_side_is_valid(check, normal):
    x, y = normal(4, 8), normal(4, 8)
    expected = x.copy()
    expected[:2, :5] *= y[:2, :5]
    check(lambda x, y: pl.part_mul(pl.set_validshape(y, 2, 5), x), [x, y], expected, tiles=True)


@pytest.mark.parametrize("code", range(6))
def test_comparisons(check, normal, code):
    x, y = normal(3, 21).round(), normal(3, 21).round()
    truth = COMPARISONS[code](x, y)
    check(lambda x, y: pl.cmp(x, y, code), [x, y], truth.astype(np.float32))
    check(lambda x, y: pl.sel(pl.cmp(x, y, code), x, y, None), [x, y], np.where(truth, x, y), tiles=True)
    mask = np.pad(np.packbits(truth, axis=1, bitorder="little"), [(0, 0), (0, 29)])
    check(lambda x, y: pl.cmp(x, y, code), [x, y], mask, tiles=True)


@pytest.mark.parametrize(("prefix", "axis"), [("row", 1), ("col", 0)])
@pytest.mark.parametrize("name", ["sum", "prod", "max", "min", "argmax", "argmin"])
def test_reductions_keep_to_the_valid_box(check, normal, prefix, axis, name):
    x = normal(6, 20) - 3
    reduced = getattr(np, name)(x[:4, :13], axis=axis, keepdims=True)
    expected = np.zeros((6, 1) if axis else (1, 20), np.int32 if "arg" in name else np.float32)
    expected[: reduced.shape[0], : reduced.shape[1]] = reduced
    check(lambda x: getattr(pl, f"{prefix}_{name}")(pl.set_validshape(x, 4, 13)), [x], expected, tolerance=1e-6)


@both_levels
@pytest.mark.parametrize(("prefix", "shape"), [("row", (6, 1)), ("col", (1, 20))])
def test_expansions(check, normal, prefix, shape, tiles):
    x, vector = normal(6, 20), normal(*shape)
    check(getattr(pl, f"{prefix}_expand"), [x, vector], np.broadcast_to(vector, x.shape), tiles=tiles)
    for name, oracle in EXPANSIONS.items():
        check(getattr(pl, f"{prefix}_expand_{name}"), [x, vector], oracle(x, vector), tiles=tiles, tolerance=1e-6)


def test_a_block_for_each_row_repeats_across_the_columns(check, normal):
    x, blocks = normal(4, 24), normal(4, 8)
    check(pl.row_expand_add, [x, blocks], x + np.tile(blocks, 3), tiles=True)


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("round", [-3, -2, 1, 2, 3]),
        ("rint", [-2, -2, 0, 2, 3]),
        ("floor", [-3, -2, 0, 1, 2]),
        ("ceil", [-2, -1, 1, 2, 3]),
        ("trunc", [-2, -1, 0, 1, 2]),
        (0, [-2, -1, 0, 1, 2]),
    ],
)
def test_cast_modes(check, mode, expected):
    x = np.float32([-2.5, -1.5, 0.5, 1.5, 2.75])
    check(lambda x: pl.cast(x, pl.INT32, mode), [x], np.int32(expected))


def test_narrowing_rounds_ties_away_unless_told_otherwise(check):
    tie = np.float32([1 + 2**-8, -np.inf])
    check(lambda x: pl.cast(x, pl.BF16), [tie], np.array([1 + 2**-7, -np.inf], ml_dtypes.bfloat16))
    check(lambda x: pl.cast(x, pl.BF16, "rint"), [tie], tie.astype(ml_dtypes.bfloat16))


def test_a_cast_to_int8_rounds_twice_and_wraps(check):
    check(lambda x: pl.cast(x, pl.INT8, "rint"), [np.float32([100.51, 130])], np.int8([100, -126]))


def test_a_cast_to_int32_saturates(check):
    check(lambda x: pl.cast(x, pl.INT32), [np.float32([3e10, -3e10])], np.int32([2**31 - 1, -(2**31)]))


@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize(("a_trans", "b_trans"), [(False, False), (True, False), (False, True)])
def test_matmul(check, normal, dtype, a_trans, b_trans):
    a, b = normal(17, 40, dtype=dtype), normal(40, 23, dtype=dtype)
    stored = [a.T.copy() if a_trans else a, b.T.copy() if b_trans else b]
    expected = a.astype("f4") @ b.astype("f4")
    check(lambda a, b: pl.matmul(a, b, a_trans=a_trans, b_trans=b_trans), stored, expected, tolerance=1e-5)


@pytest.mark.parametrize(("left", "right"), [((2, 1, 4, 8), (3, 8, 5)), ((8,), (8, 5)), ((4, 8), (8,))])
def test_matmul_of_batches_and_vectors(check, normal, left, right):
    a, b = normal(*left), normal(*right)
    check(pl.matmul, [a, b], a @ b, tolerance=1e-5)


def test_matmul_of_int8_gives_int32(check, normal):
    a, b = (normal(16, 32) * 40).astype(np.int8), (normal(32, 16) * 40).astype(np.int8)
    check(pl.matmul, [a, b], a.astype(np.int32) @ b)


def test_a_store_narrows_an_accumulator(check, normal):
    a, b = normal(4, 8).round(), normal(8, 4).round()
    check(pl.matmul, [a, b], (a @ b).astype(np.float16))


def test_accumulation_and_bias(check, normal):
    a, b, c = normal(1, 8), normal(8, 16), normal(1, 16)
    for body in (lambda a, b, c: pl.matmul_acc(c, a, b), pl.matmul_bias, pl.gemv_bias):
        check(body, [a, b, c], a @ b + c, tiles=True, tolerance=1e-5)
    check(lambda a, b, c: pl.matmul_acc(c, a, b, init_cond=True), [a, b, c], a @ b, tolerance=1e-5)


def test_block_scaled_matmul(check, normal):
    a, b = normal(4, 64, dtype=ml_dtypes.float8_e4m3fn), normal(64, 8, dtype=ml_dtypes.float8_e4m3fn)
    a_scale, b_scale = 2 ** normal(4, 2).round(), 2 ** normal(2, 8).round()
    expected = (a.astype("f4") * a_scale.repeat(32, 1)) @ (b.astype("f4") * b_scale.repeat(32, 0))
    scales = [each.astype(ml_dtypes.float8_e8m0fnu) for each in (a_scale, b_scale)]
    check(pl.matmul_mx, [a, scales[0], b, scales[1]], expected, tiles=True, tolerance=1e-5)


def test_a_cast_to_a_float_overflows_to_infinity(check):
    check(lambda x: pl.cast(x, pl.FP16), [np.int32([65519, 65520, -70000])], np.float16([65504, np.inf, -np.inf]))
