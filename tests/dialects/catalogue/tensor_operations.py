"""The tensor dialect's operations. One row serves a function and the method of the same name."""

import functools
import math

import numpy as np
import pypto

from catalogue.cases import (
    BF16,
    E8M0,
    FP8,
    TENSOR,
    assert_close,
    changed,
    normal,
    philox,
    shuffled,
    sort_records,
    whole,
)

A5 = "DAV_3510"


def launch(body, inputs, expected, arch="DAV_2201"):
    """Compares the valid box of each tensor that `body` gives, over zeros."""
    expected = expected if isinstance(expected, tuple) else (expected,)
    outputs = [np.zeros_like(each, order="C") for each in expected]
    tensors = [pypto.from_torch(each) for each in (*(each.copy() for each in inputs), *outputs)]
    previous, pypto.platform.npuarch = pypto.platform.npuarch, arch
    try:
        with pypto.function("case", *tensors):
            pypto.set_vec_tile_shapes(16, 64, 64, 64)
            pypto.set_cube_tile_shapes([32, 32], [64, 64], [32, 32])
            results = body(*tensors[: len(inputs)])
            for result, output in zip(
                results if isinstance(results, tuple) else [results], tensors[len(inputs) :], strict=True
            ):
                assert (result.shape, result.dtype) == (output.shape, output.dtype)
                output[:] = result
    finally:
        pypto.platform.npuarch = previous
    pypto.runtime._device_run_once_data_from_host(*tensors)
    for output, wanted in zip(outputs, expected, strict=True):
        assert_close(output, wanted)


def op(names, inputs, expected, call=lambda f, *operands: f(*operands), *, method=None, arch="DAV_2201"):
    """`call` takes the operation and the operands. `method` is the call of the method, where that differs."""
    for name in names.split():
        homes = {"pypto": pypto, "pypto.experimental": pypto.experimental, "Tensor": pypto.Tensor}
        found = {prefix: getattr(home, name) for prefix, home in homes.items() if hasattr(home, name)}
        assert found, name
        for prefix, function in found.items():
            body = functools.partial(method if method and prefix == "Tensor" else call, function)
            TENSOR.add(f"{prefix}.{name}", functools.partial(launch, body, inputs, expected, arch))


X, Y, CUBE = normal(16, 64), normal(16, 64), normal(4, 8, 16)
UNIT, ABOVE_ONE, COLUMN = np.tanh(X) * 0.9, np.abs(X) + 1.5, normal(16, 1)
BITS, SMALL = whole(-999, 999, 16, 64, dtype=np.int16), whole(1, 8, 16, 64, dtype=np.int16)
INTEGERS, DIVISORS = np.int32(BITS), np.int32(SMALL)
SPECIAL = np.resize(np.float32([0, -0.0, 1.5, -2, np.inf, -np.inf, np.nan]), (16, 64))

TENSOR.family = "Elementwise, of one operand"
for name in "abs ceil floor trunc sign exp exp2 expm1 sin cos tan sinh cosh tanh cbrt".split():  # noqa: SIM905
    op(name, [X], getattr(np, name)(X))
for name in ("log", "log2", "log10", "log1p", "sqrt", "reciprocal"):
    op(name, [ABOVE_ONE], getattr(np, name)(ABOVE_ONE))
for name, x in {"sin": UNIT, "cos": UNIT, "tan": X, "sinh": X, "cosh": ABOVE_ONE, "tanh": UNIT}.items():
    op(f"a{name}", [x], getattr(np, f"arc{name}")(x))
for name in ("erf", "erfc"):
    op(name, [X], np.vectorize(getattr(math, name), "f")(X))
for name in ("isnan", "isfinite", "signbit", "logical_not"):
    op(name, [SPECIAL], getattr(np, name)(SPECIAL))
op("neg", [X], -X)
op("rsqrt", [ABOVE_ONE], ABOVE_ONE**-0.5)
op("round", [X], X.round(1), lambda f, x: f(x, 1))
op("relu", [X], X.clip(0))
op("lrelu", [X], np.where(X < 0, X / 4, X), lambda f, x: f(x, 0.25))
op("sigmoid", [X], 1 / (1 + np.exp(-X)))
op("clip", [X], X.clip(-0.5, 1), lambda f, x: f(x, -0.5, 1.0))
op("bitwise_not", [BITS], ~BITS)
op("cast", [9 * X], np.int32(np.ceil(9 * X)), lambda f, x: f(x, pypto.DT_INT32, pypto.CastMode.CAST_CEIL))

TENSOR.family = "Elementwise, of several operands"
SPELLINGS = {
    "sub": "subtract",
    "mul": "multiply",
    "div": "divide",
    "atan2": "arctan2",
    "eq": "equal",
    "ne": "not_equal",
}
SPELLINGS |= {"lt": "less", "le": "less_equal", "gt": "greater", "ge": "greater_equal"}
for name in [*SPELLINGS, "add", "hypot", "copysign", "fmod", "remainder", "maximum", "minimum", "greater"]:
    op(name, [X, COLUMN], getattr(np, SPELLINGS.get(name, name))(X, COLUMN))
for name in ("and", "or", "xor"):
    op(f"bitwise_{name}", [BITS, SMALL], getattr(np, f"bitwise_{name}")(BITS, SMALL))
op("bitwise_left_shift", [BITS, SMALL], BITS << SMALL)
op("bitwise_right_shift", [BITS, SMALL], BITS >> SMALL)
op("gcd", [INTEGERS, DIVISORS], np.gcd(INTEGERS, DIVISORS))
op("floor_div", [INTEGERS, DIVISORS], INTEGERS // DIVISORS)
op("ceil_div", [INTEGERS, DIVISORS], np.int32(np.ceil(INTEGERS / DIVISORS)))
op("pow", [ABOVE_ONE, Y], ABOVE_ONE**Y)
op("logical_and", [X > 0, Y.round()], np.logical_and(X > 0, Y.round()))
op("expand_exp_dif", [X, COLUMN], np.exp(X - COLUMN))
op("prelu", [X, Y[0]], np.where(X < 0, X * Y[0], X))
op("axpy_", [Y, X], Y + 3 * X, lambda f, y, x: f(y, x, 3.0))
op("where", [UNIT > 0, X, Y], np.where(UNIT > 0, X, Y))

TENSOR.family = "Reductions, scans and sorting"
for name in ("sum", "prod", "amax", "amin", "cumsum", "cumprod"):
    op(name, [X], getattr(np, name)(X, 1), lambda f, x: f(x, 1))
for name in ("argmax", "argmin"):
    op(name, [X], np.int32(getattr(np, name)(X, 1, keepdims=True)), lambda f, x: f(x, 1, True))
op("var", [X], X.var(1, ddof=1), lambda f, x: f(x, 1))
BEST = np.int32(np.argsort(-X))
op("argsort", [X], BEST, lambda f, x: f(x, -1, True))
op("topk", [X], (-np.sort(-X)[:, :8], BEST[:, :8]), lambda f, x: f(x, 8))
RUNS = np.hstack([np.argsort(-X[:, :32]), 32 + np.argsort(-X[:, 32:])])
RECORDS = sort_records(np.take_along_axis(X, RUNS, 1), RUNS)
op("sort32", [X], RECORDS, lambda f, x: pypto.view(f(x), dtype=pypto.DT_INT32))
op(
    "mrgsort",
    [RECORDS.view(np.float32)],
    sort_records(-np.sort(-X), BEST),
    lambda f, x: pypto.view(f(x, 32), dtype=pypto.DT_INT32),
)

TENSOR.family = "Creation"
op("full", [], np.full((16, 64), 7, np.int16), lambda f: f([16, 64], 7, pypto.DT_INT16))
op("zeros", [], np.zeros((16, 64), np.float32), lambda f: f(16, 64))
op("ones", [], np.ones((16, 64), np.float16), lambda f: f([16, 64], dtype=pypto.DT_FP16))
op("fill_", [X], np.full_like(X, 3), lambda f, x: f(x, 3.0))
op("arange", [], np.arange(5, 133, 2, dtype=np.int32), lambda f: f(5, 133, 2))
op("tril tril_", [X], np.tril(X, 2), lambda f, x: f(x, 2))
op("triu triu_", [X], np.triu(X, -2), lambda f, x: f(x, -2))
op("one_hot", [DIVISORS[0]], np.eye(8, dtype=np.int64)[DIVISORS[0]], lambda f, x: f(x, 8))
UNIFORM = np.float32(np.ravel([philox([block, 0, 9, 0], [5, 0]) for block in range(16)]) % 2**23 / 2**23)
RADII, ANGLES = np.sqrt(-2 * np.log(UNIFORM[::2])), 2 * np.pi * UNIFORM[1::2]
GAUSSIAN = np.stack([RADII * np.sin(ANGLES), RADII * np.cos(ANGLES)], 1).ravel()
for name, drawn in {"uniform": UNIFORM, "normal": GAUSSIAN}.items():
    op(name, [], drawn, lambda f: f([64], [5], [0, 9], [1], pypto.DT_FP32), arch=A5)

TENSOR.family = "Views and movement"
PATCH = Y[:8, :32]
PATCHED = changed(X, np.s_[4:12, 8:40], PATCH)
op("view", [X], np.pad(X[12:, 8:40], [(0, 4), (0, 0)]), lambda f, x: f(x, [8, 32], [12, 8]))
op("__getitem__", [CUBE], CUBE[2, 1:5], lambda f, x: x[2, 1:5])
op("__setitem__", [X, PATCH], PATCHED, lambda f, x, y: f(x, np.s_[4:, 8:], y) or x)
op("assemble", [X, PATCH], PATCHED, lambda f, x, y: f(y, [4, 8], x) or x, method=lambda f, x, y: f(x, y, [4, 8]) or x)
op("atomic_add", [X, Y], X + Y, lambda f, x, y: f(y, [0, 0], x) or x)
op("move", [X, Y], Y, lambda f, x, y: f(x, y) or x)
op("clone", [X], X)
op("reshape", [X], X.reshape(32, 32), lambda f, x: f(x, [-1, 32]))
op("unsqueeze", [X], X[:, None], lambda f, x: f(x, 1))
op("transpose", [X], X.T, lambda f, x: f(x, 0, 1))
op("permute", [CUBE], CUBE.transpose(1, 0, 2), lambda f, x: f(x, [1, 0, 2]))
op("concat", [X, Y], np.hstack([X, Y]), lambda f, x, y: f([x, y], -1))
op("expand_clone", [COLUMN], COLUMN.repeat(64, 1), lambda f, x: f(x, [16, 64]))
PADDED = np.pad(PATCH, [(0, 8), (0, 32)], constant_values=7)
op("pad", [PATCH], PADDED, lambda f, x: f(x, (0, 32, 0, 8), "constant", 7.0))
op("fillpad", [PATCH], PADDED, lambda f, x: f(pypto.view(x, [16, 64], [0, 0]), "constant", 7.0))
op("pack", [X], X.view(np.uint8).ravel())
op("unpack", [X.view(np.uint8).ravel()], X.ravel(), lambda f, x: f(x, pypto.DT_FP32))
HALVES = tuple(np.split(np.stack([X, Y], -1).reshape(16, 128), 2, 1))
op("interleave", [X, Y], HALVES, arch=A5)
op("deinterleave", HALVES, (X, Y), arch=A5)
op("gathermask", [X], X[:, 2::4], lambda f, x: f(x, 5))
op("nop", [X], X, lambda f, x: (f([x]), x)[1])

TENSOR.family = "By index"
ORDER, ROWS = shuffled(16, 64)[:, :8], shuffled(1, 16)[0, :8]
op("gather", [X, ORDER], np.take_along_axis(X, ORDER, 1), lambda f, x, index: f(x, 1, index))
op("index_select", [X, ROWS], X[ROWS], lambda f, x, index: f(x, 0, index))
SCATTERED = changed(X, (np.arange(16)[:, None], ORDER), Y[:, :8])
op("scatter scatter_", [X, ORDER, Y[:, :8]], SCATTERED, lambda f, x, index, y: f(x, 1, index, y))
op("scatter_update", [X, ROWS[None], Y[:8]], changed(X, ROWS, Y[:8]), lambda f, x, index, y: f(x, -2, index, y))
op("index_put_", [X, ROWS, Y[:8]], changed(X, ROWS, Y[:8]), lambda f, x, index, y: f(x, (index,), y) or x)
op(
    "index_add index_add_ index_add_ub index_add__ub",
    [X, ROWS, Y[:8]],
    changed(X, ROWS, X[ROWS] + 2 * Y[:8]),
    lambda f, x, index, y: f(x, 0, index, y, alpha=2),
)
PAGES = np.int32([[2, 0, 3, 1]])
PAGED = X[PAGES[0, ROWS // 4] * 4 + ROWS % 4]
op("gather_in_ub", [X, ROWS[None], PAGES], PAGED, lambda f, *operands: f(*operands, 4, -2))
op(
    "gather_in_l1",
    [X, ROWS[None], PAGES, Y.T],
    PAGED @ Y.T,
    lambda f, x, index, pages, y: f(x, index, pages, 4, 64, False, False) @ y,
)

TENSOR.family = "Matrices, quantization and layers"
A, B = normal(32, 64, dtype=np.float16), normal(64, 32, dtype=np.float16)
op("matmul", [A, B], np.float32(A) @ np.float32(B), lambda f, a, b: f(a, b, pypto.DT_FP32))
BATCHES = A.reshape(16, 2, 64), np.stack([B, -B])
op(
    "transposed_batchmatmul",
    BATCHES,
    np.einsum("mbk,bkn->mbn", *map(np.float32, BATCHES)).astype(np.float16),
    lambda f, a, b: f(a, b, pypto.DT_FP16),
)
IMAGES, FILTERS = normal(1, 16, 6, 16), normal(16, 16, 3, 3)
WINDOWS = np.lib.stride_tricks.sliding_window_view(np.pad(IMAGES, [(0, 0), (0, 0), (1, 1), (1, 1)]), (3, 3), (2, 3))
op(
    "conv",
    [IMAGES, FILTERS],
    np.einsum("nchwij,fcij->nfhw", WINDOWS, FILTERS),
    lambda f, x, w: f(x, w, pypto.DT_FP32, [1, 1], [1, 1, 1, 1], [1, 1]),
)
SCALES = 20 * ABOVE_ONE[:, 0]
CODES = (X * SCALES[:, None]).round().clip(-128, 127).astype(np.int8)
op("quantize", [X, SCALES], CODES, lambda f, x, scale: f(x, scale, pypto.DT_INT8, -1))
op("dequantize", [CODES, SCALES], CODES * SCALES[:, None], lambda f, x, scale: f(x, scale, pypto.DT_FP32, -1))
POWERS = 2 ** (np.floor(np.log2(np.abs(X).reshape(16, 1, 2, 32).max(-1))) - 8)
SPREAD = POWERS.reshape(16, 2).repeat(32, 1)
MX = (X / SPREAD).clip(-448, 448).astype(FP8), POWERS.astype(E8M0)
op("quant_mx", [X], MX, arch=A5)
op(
    "scaled_mm",
    MX,
    (np.float32(MX[0]) * SPREAD) @ (np.float32(MX[0]) * SPREAD).T,
    lambda f, a, scale: f(a, a, pypto.DT_FP32, scale, scale, b_trans=True, scale_b_trans=True),
    arch=A5,
)
op("softmax", [X], np.exp(X) / np.exp(X).sum(1, keepdims=True), lambda f, x: f(x, -1))
op("rms_norm", [X, Y[0]], X / np.sqrt((X * X).mean(1, keepdims=True) + 1e-6) * Y[0])
PEAKS = (X / 2).max(0, keepdims=True)
WEIGHTS = np.exp(X / 2 - PEAKS)
op("online_softmax", [X], (WEIGHTS.astype(BF16), PEAKS, WEIGHTS.sum(0, keepdims=True)), lambda f, x: f(x, 0.5), arch=A5)
PEAK = np.maximum(X[:1], Y[:1])
OLD, NEW = np.exp(X[:1] - PEAK), np.exp(Y[:1] - PEAK)
op(
    "online_softmax_update",
    [X[:1], X[1:2], X, Y[:1], Y[1:2], Y],
    (PEAK, OLD * X[1:2] + NEW * Y[1:2], OLD * X + NEW * Y),
    arch=A5,
)
