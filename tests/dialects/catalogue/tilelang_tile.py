"""TileLang's vector instructions: `T.tile`, the reductions, and scalar functions under `T.Parallel`."""

import functools
import math

import numpy as np
import tilelang
import tilelang.language as T

from catalogue.cases import TILELANG, assert_close, changed, normal, shuffled, sort_records, whole

AUTOMATIC = {tilelang.PassConfigKey.TL_ASCEND_AUTO_SYNC: True}


def launch(body, inputs, expected, initial=None, target="pto"):
    """Calls `body` with a UB buffer for the result, which starts as `initial` or as zeros, and one for each input."""
    out = np.zeros_like(expected, order="C") if initial is None else initial.copy()
    arrays = [out, *(each.copy() for each in inputs)]
    spare = [np.zeros(8, np.float32) for _ in range(4 - len(arrays))]
    types = [T.Tensor(each.shape, each.dtype.name) for each in (*arrays, *spare)]

    @T.prim_func
    def main(A: types[0], B: types[1], C: types[2], D: types[3]):
        with T.Kernel(1, is_npu=True) as (_, vid), T.Scope("V"):
            buffers = [T.alloc_ub(each.shape, each.dtype.name) for each in arrays]
            if vid == 0:
                for tensor, buffer in zip((A, B, C, D), buffers, strict=False):
                    T.copy(tensor, buffer)
                body(*buffers)
                T.copy(buffers[0], A)

    tilelang.compile(main, target=target, pass_configs=AUTOMATIC)(*arrays, *spare)
    assert_close(out, expected)


def op(names, inputs, expected, *arguments, call=None, prefix="T.tile", **options):
    """Unless `call` says otherwise, the operation takes the result, the inputs and then `arguments`."""
    call = call or (lambda f, *buffers: f(*buffers, *arguments))
    for name in names.split():
        body = functools.partial(call, getattr(T.tile if prefix == "T.tile" else T, name))
        TILELANG.add(f"{prefix}.{name}", functools.partial(launch, body, inputs, expected, **options))


X, Y, Z = normal(8, 64), normal(8, 64), normal(8, 64)
POSITIVE, COLUMN = np.abs(X) + 0.5, np.abs(normal(8)) + 1
BITS, SMALL = whole(-999, 999, 8, 64, dtype=np.int16), whole(1, 8, 8, 64, dtype=np.int16)
COUNT = X.size

TILELANG.family = "Elementwise"
for name in ("abs", "exp", "sin", "cos"):
    op(name, [X], getattr(np, name)(X))
for name, oracle in {"ln": np.log, "sqrt": np.sqrt, "rsqrt": lambda x: x**-0.5, "reciprocal": np.reciprocal}.items():
    op(name, [POSITIVE], oracle(POSITIVE))
BINARY = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide, "max": np.maximum, "min": np.minimum}
for name, oracle in BINARY.items():
    op(name, [X, Y], oracle(X, Y))
op("pow", [POSITIVE, Y], POSITIVE**Y)
op("relu", [X], X.clip(0))
op("sigmoid", [X], 1 / (1 + np.exp(-X)))
op("silu", [X], X / (1 + np.exp(-X)))
op("leaky_relu", [X], np.where(X < 0, X / 4, X), 0.25)
op("axpy", [X], Z + 3 * X, 3.0, initial=Z)
op("mul_add_dst", [X, Y], Z + X * Y, initial=Z)
op("unary_op", [X], np.exp(X), "exp")
op("binary_op", [X, Y], X - Y, "sub")
op("scalar_op", [X], Z + 3 * X, 3.0, "axpy", initial=Z)
for name in ("and", "or", "xor"):
    op(f"bitwise_{name}", [BITS, SMALL], getattr(np, f"bitwise_{name}")(BITS, SMALL))
op("bitwise_not", [BITS], ~BITS)
op("bitwise_lshift", [BITS], BITS << 3, 3)
op("bitwise_rshift", [BITS], BITS >> 3, 3)
op("clamp", [X], X.clip(-1, 0.5), -1.0, 0.5, COUNT)
op("clamp_min", [X], X.clip(-1), -1.0, COUNT)
op("clamp_max mins_experiment", [X], X.clip(None, 0.5), 0.5, COUNT)
op("round", [9 * X], np.rint(9 * X), COUNT)
op("sub_experiment", [X, Y], X - Y, COUNT)
op("abs_experiment", [X], np.abs(X), COUNT)
op("cast", [9 * X], np.int32(np.floor(9 * X)), "CAST_FLOOR", COUNT)
op(
    "set_deq_scale",
    [np.int32(BITS)],
    np.float16(BITS / 4),
    call=lambda f, out, x: (f(0.25), T.tile.cast(out, x, "CAST_NONE", COUNT)),
    prefix="T",
)

TILELANG.family = "Filling, broadcast and layout"
op("fill", [], np.full_like(X, 2.5), 2.5)
op("clear", [], 0 * X, initial=X)
op("createvecindex", [], np.arange(5, 69, dtype=np.int32), 5)
op("arith_progression", [], np.arange(1, 33, 0.5, np.float32), 1.0, 0.5, 64)
op("fill_experiment", [], changed(X, np.s_[:, 4:12], 3), 3.0, [0xFF0], 8, 1, 8, initial=X)
op("broadcast", [COLUMN], COLUMN[:, None].repeat(64, 1))
op("brcb brcb_experiment", [COLUMN], COLUMN[:, None].repeat(8, 1), 1, 1, 8)
op("row_expand_mul", [X, COLUMN], X * COLUMN[:, None])
for name in ("mul", "sub", "div"):
    op(f"row_expand_{name}_experiment", [X, COLUMN[:, None].repeat(8, 1)], BINARY[name](X, COLUMN[:, None]))
SQUARE = normal(16, 16, dtype=np.float16)
op("transpose", [SQUARE], SQUARE.T)
op("reshape", [X], -X.reshape(16, 32), call=lambda f, out, x: T.tile.mul(out, f(x, (16, 32)), -1.0), prefix="T")
op("view", [X], ~X.view(np.int16), call=lambda f, out, x: T.tile.bitwise_not(out, f(x, (8, 128), "int16")), prefix="T")
op(
    "reinterpretcast",
    [X, X.view(np.int16) * 0],
    ~X.view(np.int16),
    call=lambda f, out, x, name: (f(name, x, "int16_t"), T.tile.bitwise_not(out, name)),
    prefix="T",
)
op("datacachecleanandinvalid_experiment", [], X, "SINGLE_CACHE_LINE", "CACHELINE_OUT", initial=X)

TILELANG.family = "Selection and sorting"
MASK = np.packbits(X < Y, bitorder="little")
op("compare", [X, Y], MASK, "LT")
op("select", [MASK, X, Z], np.where(X < Y, X, Z), "VSEL_TENSOR_TENSOR_MODE")
ORDER = shuffled(1, COUNT, np.uint32).reshape(X.shape)
op("gather", [X, 4 * ORDER], X.ravel()[ORDER], 0)
op("gather_mask", [X], X[:, 1::2], "P1010")
BLOCKS = shuffled(1, 64, np.uint32)[0]
op("gatherb", [X, 32 * BLOCKS], X.reshape(64, 8)[BLOCKS].reshape(X.shape), 8, 1, 8)
op("gathermask_experiment", [X, np.full(8, 0x11111111, np.uint32)], X.ravel()[::4], False, 0, [1, 8, 8, 0], 0)
HALVES, WEIGHTS, PICKS = (
    whole(-9, 9, 32, 16, dtype=np.float16),
    whole(-9, 9, 16, dtype=np.float16),
    shuffled(1, 32, np.uint32)[0],
)
BLENDED = (HALVES[PICKS].reshape(2, 2, 128) * WEIGHTS[:4].reshape(2, 2, 1)).sum(1)
op("bilinear_interpolation", [HALVES, 32 * PICKS, WEIGHTS], BLENDED, 128, 2, False, 1, 128, 2)
KEYS = X[0]
RANKED = np.stack([-np.sort(-KEYS), np.float32(np.argsort(-KEYS))], 1).ravel()
op("sort", [KEYS], RANKED, 64)
op("topk", [KEYS], RANKED[:16], 8, 64)
RUNS = np.argsort(-KEYS.reshape(2, 32)) + np.c_[[0, 32]]
RECORDS = sort_records(KEYS[RUNS], RUNS)
op(
    "sort32",
    [KEYS, np.arange(64, dtype=np.uint32)],
    RECORDS,
    call=lambda f, out, *each: f(T.view(out, dtype="float"), *each),
)
op(
    "merge_sort",
    list(RECORDS.view(np.float32)),
    sort_records(-np.sort(-KEYS)[None], np.argsort(-KEYS)[None]),
    call=lambda f, out, *lists: f(T.view(out, dtype="float"), *lists),
)
op("init_sort_buf", [], np.tile([np.float32(-np.inf).view(np.int32), np.int32(-1)], 32), 64, 0)

TILELANG.family = "Reductions"
for name in ("sum", "max", "min"):
    oracle = getattr(np, name)
    op(f"reduce_{name}", [X], oracle(X, 1), call=lambda f, out, x: f(x, out, dim=-1), prefix="T")
    op(f"block_reduce_{name}", [X], oracle(X.reshape(8, 8, 8), 2), 8, 64, 1, 1, 8)
    op(f"wholereduce{name}", [X], oracle(X[:, :50], 1), 50, 8, 1, 1, 8, *["ORDER_ONLY_VALUE"] * (name != "sum"))
op("reduce", [X], X.max(0), call=lambda f, out, x: f(x, out, "reduce_max", 0), prefix="T")
op("sum_experiment", [X], X[:, :50].sum(1), [8, 64, 50])
op("reduce_sum_experiment", [X], np.pad(X.ravel()[:70].sum(keepdims=True), (0, 7)), 70)
op("reduce_sum_mask_experiment", [X], np.pad(X[:, :50].sum()[None], (0, 7)), 50, 8, 8)

TILELANG.family = "Scalar functions, in a parallel loop"


@T.macro
def for_each(f, out, *inputs):
    for i, j in T.Parallel(8, 64):
        out[i, j] = f(*[each[i, j] for each in inputs])


def scalar(name, inputs, expected, call=lambda f, *operands: f(*operands)):
    op(name, inputs, expected, call=lambda f, *buffers: for_each(functools.partial(call, f), *buffers), prefix="T")


for name in ("abs", "exp", "exp2", "sin", "cos", "tanh", "floor", "ceil"):
    scalar(name, [X], getattr(np, name)(X))
for name in ("log", "log2", "sqrt"):
    scalar(name, [POSITIVE], getattr(np, name)(POSITIVE))
scalar("rsqrt", [POSITIVE], POSITIVE**-0.5)
scalar("erf", [X], np.vectorize(math.erf, "f")(X))
scalar("sigmoid", [X], 1 / (1 + np.exp(-X)))
scalar("pow", [POSITIVE, Y], POSITIVE**Y)
scalar("max", [X, Y], np.maximum(X, Y))
scalar("min", [X, Y], np.minimum(X, Y))
scalar("clamp", [X], X.clip(-1, 0.5), lambda f, x: f(x, -1.0, 0.5))
scalar("cast", [X], np.float16(X), lambda f, x: f(x, "float16"))
scalar("if_then_else", [X, Y], np.where(X > 0, X, Y), lambda f, x, y: f(x > 0, x, y))
scalar("infinity", [X], X, lambda f, x: T.max(x, -f("float32")))
scalar("ceildiv", [abs(BITS), SMALL], -(-abs(BITS) // SMALL))
