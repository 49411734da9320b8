"""The operations of `pl`, `pl.tensor` and `pl.tile`. One row serves each of the three that has its name."""

import functools

import numpy as np
import pypto.language as pl
from pypto.runtime import RunConfig

from catalogue.cases import E8M0, FP8, PL, assert_close, changed, normal, philox, shuffled, sort_records, whole

_SPACES = {"L": pl.Mem.Left, "R": pl.Mem.Right, "B": pl.Mem.Bias, "l": pl.Mem.LeftScale, "r": pl.Mem.RightScale}


def _placed(tensor, place):
    """`g` stays in global memory, `v` goes to Vec and `m` to Mat, and the others go on from Mat."""
    if place == "g":
        return tensor
    tile = pl.load(
        tensor, [0] * len(tensor.shape), tensor.shape, target_memory=pl.Mem.Vec if place == "v" else pl.Mem.Mat
    )
    return pl.move(tile, _SPACES[place]) if place in _SPACES else tile


def launch(body, inputs, expected, places="", platform="a2a3sim"):
    """Compares the valid box of what `body` gives, over zeros."""

    @pl.jit
    def kernel(a, b, c, d, e, out: pl.InOut[pl.Tensor]):
        with pl.at(level=pl.Level.CORE_GROUP):
            operands = [_placed(x, place) for x, place in zip([a, b, c, d, e][: len(inputs)], places.ljust(5, "g"))]  # noqa: B905
            value = body(*operands)
            assert value.shape == out.shape
            pl.assemble(out, value, [0] * len(out.shape))

    out = np.zeros_like(expected, order="C")
    kernel(*(each.copy() for each in inputs), *[0] * (5 - len(inputs)), out, config=RunConfig(platform))
    assert_close(out, expected)


def op(names, inputs, expected, call=None, *, tile=None, places="vvvvv", only="", platform="a2a3sim"):
    """`call` takes the operation and the operands. `tile` is the call for tiles, where that differs."""
    call = call or (lambda f, *operands: f(*operands))
    forms = {"tensor": (call, ""), "tile": (tile or call, places)}
    for name in names.split():
        levels = [level for level in forms if hasattr(getattr(pl, level), name) and only in ("", level)]
        homes = [(f"pl.{level}", getattr(pl, level), level) for level in levels]
        if hasattr(pl, name) and not (only == "tile" and hasattr(pl.tensor, name)):
            homes.insert(0, ("pl", pl, levels[0] if levels else only))
        assert homes, name
        for prefix, module, level in homes:
            body = functools.partial(forms[level][0], getattr(module, name))
            PL.add(f"{prefix}.{name}", functools.partial(launch, body, inputs, expected, forms[level][1], platform))


def like(tile):
    return pl.create_tile(tile.shape, tile.dtype)


def with_scratch(f, *operands):
    return f(*operands, like(operands[0]))


def ragged(x):
    return pl.set_validshape(x, 10, 40)


X, Y, Z = normal(16, 64), normal(16, 64), normal(16, 64)
POSITIVE = np.abs(X) + 0.5
BITS, SHIFTS = whole(-999, 999, 16, 64, dtype=np.int16), whole(0, 8, 16, 64, dtype=np.int16)
COLUMN, ROW = normal(16, 1), normal(1, 64)
BINARY = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide}

PL.family = "Creation"
op("create_tensor create", [X], X, lambda f, x: pl.assemble(f([16, 64], pl.FP32), x, [0, 0]))
op("create_tile", [X], X, lambda f, x: pl.assemble(f([16, 64], pl.FP32), x, [0, 0]), only="tile")
op("full", [], np.full((16, 64), 2.5, np.float32), lambda f: f([16, 64], pl.FP32, 2.5))
op("arange ci", [], np.arange(70, 6, -1, dtype=np.int32)[None], lambda f: f(70, [1, 64], descending=True))
op("tri", [], np.tri(16, 64, 2, dtype=np.int32), lambda f: f(2, [16, 64]))
WORDS = np.uint32([philox([3 + lane, 4, 5, 6], [1, 2]) for lane in range(64)]).T.reshape(1, 256)
op("random", [], WORDS, lambda f: f(1, 2, 3, 4, 5, 6, [1, 256]), platform="a5sim")
op("const", [X], X * 3, lambda f, x: pl.mul(x, f(3, pl.FP32)), only="tensor")

PL.family = "Data movement"
op("load", [X], X[4:12, 8:40], lambda f, x: f(x, [4, 8], [8, 32]), places="g")
op("store", [X, Y[:8]], changed(X, np.s_[4:12], Y[:8]), lambda f, x, y: f(y, [4, 0], x), places="gv")
op("move", [X], X, lambda f, x: f(x, pl.Mem.Vec))
op("extract", [X], X[8:, 32:], lambda f, x: f(x, 8, 32, [8, 32], target_memory=pl.Mem.Vec))
op("read", [X], X + X[3, 5], lambda f, x: pl.add(x, f(x, [3, 5])))
op("write", [X], changed(X, (3, 5), 7), lambda f, x: f(x, [3, 5], 7.0))
op("dim", [X], X * 64, lambda f, x: pl.mul(x, f(x, 1)))

PL.family = "Elementwise"
for name, oracle in (BINARY | {"maximum": np.maximum, "minimum": np.minimum, "fmod": np.fmod}).items():
    op(name, [X, Y], oracle(X, Y))
    op(name + "s", [X], oracle(X, 0.75), lambda f, x: f(x, 0.75))
op("rem", [X, Y], np.mod(X, Y), with_scratch)
op("rems", [X], np.mod(X, 0.75), lambda f, x: f(x, 0.75, like(x)))
for name, oracle in {"neg": np.negative, "abs": np.abs, "exp": np.exp, "sin": np.sin, "cos": np.cos}.items():
    op(name, [X], oracle(X))
for name, oracle in {"log": np.log, "sqrt": np.sqrt, "rsqrt": lambda x: x**-0.5, "recip": np.reciprocal}.items():
    op(name, [POSITIVE], oracle(POSITIVE))
op("addc", [X, Y, Z], X + Y + Z)
op("subc", [X, Y, Z], X - Y + Z)
op("addsc", [X, Z], X + 2 + Z, lambda f, x, z: f(x, 2.0, z))
op("subsc", [X, Z], X - 2 + Z, lambda f, x, z: f(x, 2.0, z))
for name, oracle in {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}.items():
    op(f"part_{name}", [X, Y], changed(X, np.s_[:10, :40], oracle(X, Y)[:10, :40]), lambda f, x, y: f(x, ragged(y)))
op("relu", [X], X.clip(0))
op("prelu", [X, Y], np.where(X > 0, X, X * Y), with_scratch)
op("lrelu", [X], np.where(X > 0, X, X / 4), lambda f, x: f(x, 0.25))
op("cast", [X * 9], np.floor(X * 9).astype(np.int32), lambda f, x: f(x, pl.INT32, "floor"))
for name, oracle in {"and_": np.bitwise_and, "or_": np.bitwise_or, "shl": np.left_shift, "shr": np.right_shift}.items():
    op(name, [BITS, SHIFTS], oracle(BITS, SHIFTS))
    op(name.rstrip("_") + "s", [BITS], oracle(BITS, 3), lambda f, x: f(x, 3))
op("xor", [BITS, SHIFTS], BITS ^ SHIFTS, tile=with_scratch)
op("xors", [BITS], BITS ^ 5, lambda f, x: f(x, 5), tile=lambda f, x: f(x, 5, like(x)))
op("not_", [BITS], ~BITS)

PL.family = "Comparison and selection"


def mask_of(truths):
    return np.pad(np.packbits(truths, axis=1, bitorder="little"), [(0, 0), (0, 24)])


def select_scratch():
    return pl.create_tile([1, 32], pl.UINT8)


op("cmp", [X, Y], np.float32(X < Y), lambda f, x, y: f(x, y, 2), only="tensor")
op("cmp", [X, Y], mask_of(X < Y), lambda f, x, y: f(x, y, 2), only="tile")
op("cmps", [X], mask_of(X >= 0.5), lambda f, x: f(x, 0.5, 5))
op("sel", [mask_of(Z > 0), X, Y], np.where(Z > 0, X, Y), lambda f, m, x, y: f(m, x, y, select_scratch()))
op("sels", [mask_of(Z > 0), X], np.where(Z > 0, X, 7), lambda f, m, x: f(m, x, select_scratch(), 7.0))
op("max", [X], X + max(X[0, 0], X[0, 1]), lambda f, x: pl.add(x, f(x[0, 0], x[0, 1])))
op("min", [X], X + min(X[0, 0], X[0, 1]), lambda f, x: pl.add(x, f(x[0, 0], x[0, 1])))

PL.family = "Reductions"
for prefix, axis in {"row": 1, "col": 0}.items():
    for name in ("sum", "prod", "max", "min", "argmax", "argmin"):
        reduced = getattr(np, name)(X, axis, keepdims=True).astype(np.int32 if "arg" in name else np.float32)
        op(f"{prefix}_{name}", [X], reduced, tile=with_scratch if axis or "arg" in name else None)

PL.family = "Broadcast and padding"
EXPANSIONS = BINARY | {"max": np.maximum, "min": np.minimum, "expdif": lambda x, y: np.exp(x - y)}
for prefix, vector in {"row": COLUMN, "col": ROW}.items():
    op(f"{prefix}_expand", [X, vector], np.broadcast_to(vector, X.shape))
    for name, oracle in EXPANSIONS.items():
        op(f"{prefix}_expand_{name}", [X, vector], oracle(X, vector))
op("expands", [X], np.full_like(X, 7), lambda f, x: f(x, 7.0))
op("expand_clone", [X[:, None], normal(16, 4, 64)], X[:, None].repeat(4, 1))
PADDED = np.pad(X[:10, :40], [(0, 6), (0, 24)], constant_values=-np.inf)
op("fillpad fillpad_inplace", [X], PADDED, lambda f, x: f(ragged(x), pl.PadValue.min))
op("fillpad_expand", [X[:10, :40]], PADDED, lambda f, x: f(x, [16, 64], pl.PadValue.min))

PL.family = "Shape and layout"
op("reshape", [X], X.reshape(32, 32), lambda f, x: f(x, [32, 32]))
op("view", [X], X.reshape(32, 32), lambda f, x: f(x, [32, 32]))
op("transpose", [X], X.T, lambda f, x: f(x, 0, 1))
op("slice", [X], X[4:12, 8:40], lambda f, x: f(x, [8, 32], [4, 8]))
op("concat", [X, Y], np.hstack([X, Y]))
op("assemble", [X, Y[:8, :32]], changed(X, np.s_[4:12, 8:40], Y[:8, :32]), lambda f, x, y: f(x, y, [4, 8]))
op("reinterpret_view", [X], X.view(np.int16), lambda f, x: f(x, pl.INT16))
op("set_validshape", [X], np.pad(X[:10, :40], [(0, 6), (0, 24)]), lambda f, x: f(x, 10, 40))

PL.family = "Linear algebra"
A, B, BIAS = normal(16, 64, dtype=np.float16), normal(64, 32, dtype=np.float16), normal(1, 32)
PRODUCT = np.float32(A) @ np.float32(B)
BATCHES = [np.stack([A, -A]), np.stack([B, B])]
op("matmul", [A, B], PRODUCT, places="LR")
op("matmul_acc", [A, B], 2 * PRODUCT, lambda f, a, b: f(pl.matmul(a, b), a, b), places="LR")
op("matmul_bias", [A, B, BIAS], PRODUCT + BIAS, places="LRB")
op("batch_matmul", BATCHES, np.stack([PRODUCT, -PRODUCT]), places="mm")
op(
    "batch_matmul_acc",
    BATCHES,
    2 * np.stack([PRODUCT, -PRODUCT]),
    lambda f, a, b: f(pl.batch_matmul(a, b), a, b),
    places="mm",
)
op("gemv", [A[:1], B], PRODUCT[:1], places="LR")
op("gemv_acc", [A[:1], B], 2 * PRODUCT[:1], lambda f, a, b: f(pl.gemv(a, b), a, b), places="LR")
op("gemv_bias", [A[:1], B, BIAS], PRODUCT[:1] + BIAS, places="LRB")
op("transpose_view", [A, B.T], PRODUCT, lambda f, a, b: pl.matmul(a, pl.move(f(b), pl.Mem.Right)), places="Lm")
MX = [
    A.astype(FP8),
    (2.0 ** whole(-2, 3, 16, 2)).astype(E8M0),
    B.astype(FP8),
    (2.0 ** whole(-2, 3, 2, 32)).astype(E8M0),
]
SCALED = (np.float32(MX[0]) * np.float32(MX[1]).repeat(32, 1)) @ (np.float32(MX[2]) * np.float32(MX[3]).repeat(32, 0))
op("matmul_mx", MX, SCALED, places="LlRr", platform="a5sim")
op("matmul_mx_acc", MX, 2 * SCALED, lambda f, *each: f(pl.matmul_mx(*each), *each), places="LlRr", platform="a5sim")
op("matmul_mx_bias", [*MX, BIAS], SCALED + BIAS, places="LlRrB", platform="a5sim")

PL.family = "Gather, scatter and sort"
ORDER, FLAT = shuffled(16, 64), shuffled(1, 1024).reshape(16, 64)
ROWS = shuffled(1, 16)[:, :8]
op("gather", [X, ORDER], np.take_along_axis(X, ORDER, 1), lambda f, x, index: f(x, -1, index), only="tensor")
op("gather", [X, FLAT], X.ravel()[FLAT], lambda f, x, index: f(x, index, like(index)), only="tile")
op("gather_mask", [X], X[:, 1::2], lambda f, x: f(x, pl.tile.MaskPattern.P1010))
MATCHES = np.int32([64 * row + np.sort(ORDER[row].argsort()[:8]) for row in range(16)])
op(
    "gather_compare",
    [ORDER],
    MATCHES,
    lambda f, x: f(x, 8, pl.create_tile([16, 256], pl.UINT8), cmp_mode="lt", out_cols=8)[0],
)
BLOCKS = shuffled(1, 128, np.uint32).reshape(16, 8)
op("gatherb", [X, 32 * BLOCKS], X.reshape(128, 8)[BLOCKS].reshape(16, 64))
op("mgather", [X, ROWS], X[ROWS[0]], places="gv")
op(
    "gather_row",
    [X, Y],
    changed(X, 2, Y[9]),
    lambda f, x, y: f(pl.add(x, 0.0), y, [2, 0], [9, 0], [1, 64]),
    places="vg",
)
op(
    "create_l1",
    [A, B],
    PRODUCT,
    lambda f, a, b: pl.matmul(a, pl.gather_row(f([64, 32], pl.FP16), b, [0, 0], [0, 0], [64, 32])),
)
PAGES = np.int32([2, 0, 3, 1])
op(
    "paged_gather",
    [X, ROWS, PAGES],
    X[PAGES[ROWS[0] // 4] * 4 + ROWS[0] % 4],
    lambda f, *operands: f(*operands, 4, 64, 8, space=pl.Mem.Vec),
)
op(
    "scatter",
    [X, ORDER[:, :8], Y[:, :8]],
    changed(X, (np.arange(16)[:, None], ORDER[:, :8]), Y[:, :8]),
    lambda f, x, index, y: f(x, -1, index, y),
    only="tensor",
)
SCATTERED = changed(X.ravel(), FLAT[:8], Y[:8]).reshape(X.shape)
op("scatter", [X, Y[:8], FLAT[:8]], SCATTERED, only="tile")
op("mscatter", [Y[:8], FLAT[:8], X], SCATTERED, places="vvg")
op("scatter_mask", [X, Y[:, :32]], changed(0 * X, np.s_[:, ::2], Y[:, :32]), lambda f, x, y: f(x, y, 1))
op("scatter_update", [X, ROWS, Y[:8]], changed(X, ROWS[0], Y[:8]), lambda f, x, index, y: f(x, -2, index, y))
KEYS = normal(1, 128)
RUNS = (np.argsort(-KEYS.reshape(4, 32)) + np.arange(0, 128, 32)[:, None]).reshape(1, 128)
RECORDS = sort_records(KEYS[:, RUNS[0]], RUNS)
op(
    "sort32",
    [KEYS, np.arange(128, dtype=np.uint32)[None]],
    RECORDS,
    lambda f, x, i: pl.reinterpret_view(f(x, i), pl.INT32),
)
op(
    "mrgsort",
    [RECORDS.view(np.float32)],
    sort_records(-np.sort(-KEYS), np.argsort(-KEYS)),
    lambda f, x: pl.reinterpret_view(f(x, block_len=64), pl.INT32),
)


def _gap(name, reason, call):
    PL.gap(name, reason)(functools.partial(launch, call, [], X))


for level in ("tensor", "tile"):
    _gap(
        f"pl.{level}.alloc",
        "Only the vendor's compiler writes it",
        lambda level=level: getattr(pl, level).alloc(pl.Mem.Vec, 64),
    )
