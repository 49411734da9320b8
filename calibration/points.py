"""Times that others measured on devices and published, each with a kernel of ours that has its shape and tiling.

The sources are public repositories, as of August 2026. Shapes are M x N x K.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import ml_dtypes
import numpy as np
import products
import tensor_products
from attention import HEAD, attention
from products import Tiling, dealt, in_patches, in_stretches, tiles_of, with_tail_split
from topk import topk

HOST_DTYPES = {"e4m3_float8": ml_dtypes.float8_e4m3fn, "bfloat16": ml_dtypes.bfloat16}


@dataclass(frozen=True)
class Point:
    family: str
    shape: str
    variant: str
    """Points of one family, chip and shape are variants of each other."""
    chip: str
    published_us: float
    launch: Callable[[], object]
    flops: float
    """As 16-bit operations: an 8-bit one counts half, and an f32 one four times. Sorting counts none."""
    bytes: float
    """Of the inputs and outputs."""

    def __str__(self):
        return ", ".join(filter(None, (self.shape, self.variant)))


def zeros(shape, dtype):
    return np.zeros(shape, HOST_DTYPES.get(dtype, dtype))


def _product_work(M, N, K, dtype, result_dtype):
    size, result_size = zeros(0, dtype).itemsize, zeros(0, result_dtype).itemsize
    return 2 * M * N * K * {1: 0.5, 2: 1, 4: 4}[size], (M + N) * K * size + M * N * result_size


def _matmul(family, variant, chip, us, shape, tiling, plan, dtype="float16", result_dtype="float32"):
    M, N, K = shape

    def launch():
        kernel = products.matmul(M, N, K, tiling, plan, dtype, result_dtype, chip.upper())
        kernel(zeros((M, K), dtype), zeros(products.b_shape(N, K, tiling), dtype), plan, zeros((M, N), result_dtype))

    return Point(family, f"{M}x{N}x{K}", variant, chip, us, launch, *_product_work(M, N, K, dtype, result_dtype))


def gemm():
    # hw-native-sys/pto-isa: kernels/manual/a2a3/gemm_performance/README.md
    tiling = Tiling(128, 256, 256, 64)
    for size, us in ((1536, 38.8), (6144, 1506.0), (7680, 3168.0)):
        yield _matmul("GEMM", "", "a3", us, (size,) * 3, tiling, in_patches(size, size, tiling, 4, 6))
    # hw-native-sys/pto-isa: kernels/manual/a2a3/gemm_ar/README.md, the computing part alone
    plan = in_stretches(tiles_of(5504, 1536, tiling), 24)
    yield _matmul("GEMM", "", "a2", 368.1, (5504, 1536, 6144), tiling, plan, result_dtype="float16")


def thin_gemm():
    # hicann/catlass: docs/en/1_Practice/11_matmul_optimization.md. A tile is no taller than the rows need.
    for layout, name, times in (("panels", "NZ", (181.4, 139.6)), ("kn", "row-major", (238.8, 252.4))):
        for (n, k, l0_k), us in zip(((256, 256, 64), (320, 128, 32)), times, strict=True):
            tiling = Tiling(32, n, k, l0_k, layout)
            plan = dealt(tiles_of(20, 6144, tiling), 20)
            variant = f"B {name}, tile {n}x{k}"
            yield _matmul("Thin GEMM", variant, "a2", us, (20, 6144, 16384), tiling, plan, result_dtype="float16")
    for n, k, l0_k, us in ((128, 256, 64, 36.3), (32, 1024, 256, 15.5)):
        tiling = Tiling(16, n, k, l0_k)
        plan = dealt(tiles_of(1, 768, tiling), 24)
        yield _matmul("Thin GEMM", f"f32, tile {n}x{k}", "a2", us, (1, 768, 5120), tiling, plan, "float32")


def quantised():
    def launch(M, N, K, keeps_a):
        tiling = Tiling(128, 256, 512, 128, "kn", keeps_a)
        plan = in_stretches(tiles_of(M, N, tiling), 24) if keeps_a else dealt(tiles_of(M, N, tiling, 3), 24)
        operands = zeros((M, K), "int8"), zeros((K, N), "int8"), plan, zeros(M, "float32"), zeros(N, "float32")
        sums = zeros((len(plan), products.SLOTS, tiling.m, tiling.n), "int32")
        products.quantised_matmul(M, N, K, tiling, plan, "A3")(*operands, sums, zeros((M, N), "bfloat16"))

    # hicann/catlass: examples/44_quant_matmul_full_loadA_tla, on a 910B1, which has A3's clock
    for shape, times in (
        ((512, 4096, 1024), (33.26, 31.73)),
        ((1024, 4096, 1024), (42.66, 41.96)),
        ((128, 16384, 2048), (53.77, 52.75)),
    ):
        for keeps_a, us in enumerate(times):
            name, work = "x".join(map(str, shape)), _product_work(*shape, "int8", "bfloat16")
            variant = "A kept in L1" if keeps_a else "plain"
            yield Point("Quantised matmul", name, variant, "a3", us, partial(launch, *shape, bool(keeps_a)), *work)


def flash_attention():
    def point(length, chip, us, ahead):
        def launch():
            q, k, v = (zeros((length, HEAD), "float16") for _ in range(3))
            attention(length, length, chip.upper(), ahead=ahead)(q, k, v, zeros((length, HEAD), "float32"))

        return Point("Attention", f"length {length}", "", chip, us, launch, 4 * length**2 * HEAD, 10 * length * HEAD)

    # hw-native-sys/pto-isa: kernels/manual/common/flash_atten/README.md
    for length, us in ((1024, 20.960), (2048, 32.461), (8192, 292.626), (16384, 909.058)):
        yield point(length, "a2", us, 4)
    # hw-native-sys/pto-isa: kernels/python/flash_atten/README.md
    for length, us in ((1024, 21), (4096, 105), (8192, 239)):
        yield point(length, "a3", us, 3)


def top_k():
    def launch(rows, k, dtype):
        topk(rows, 1024, 1280, k, dtype, "A3")(zeros((rows, 1280), dtype), *(zeros((rows, k), dtype) for _ in "vp"))

    # hw-native-sys/pto-isa: kernels/manual/a2a3/topk/README.md
    for rows, k, dtype, us in (
        (4800, 1000, "float32", 324.106),
        (2304, 1000, "float32", 161.375),
        (4800, 1008, "float16", 326.886),
    ):
        moved = rows * (1024 + 2 * k) * zeros(0, dtype).itemsize
        yield Point("Top-k", f"{rows} rows of {dtype}", "", "a3", us, partial(launch, rows, k, dtype), 0, moved)


def tensor_matmul():
    def launch(kernel, *views):
        kernel(*(zeros((6144, 6144), "float16") for _ in range(3)), *views)

    # hicann/pypto: docs/zh/tutorials/debug/matmul_performance_guide.md, which gives round figures
    work = _product_work(6144, 6144, 6144, "float16", "float16")
    for variant, us, arguments in (
        ("whole", 2100, [tensor_products.whole]),
        ("by views", 1600, [tensor_products.by_views, 768, 1024]),
    ):
        yield Point("PyPTO matmul", "6144x6144x6144", variant, "a3", us, partial(launch, *arguments), *work)


def a5_fp8():
    # hw-native-sys/pto-isa: kernels/manual/a5/matmul_mxfp8_performance/README.md. Ours has no MX scales, which are
    # 3% of the bytes.
    tiling = Tiling(128, 256, 512, 128)
    for size, us in ((2048, 38.3), (6144, 602.0), (8192, 1474.9)):
        plan = in_patches(size, size, tiling, 4, 8)
        yield _matmul("A5 fp8 GEMM", "", "a5", us, (size,) * 3, tiling, plan, "e4m3_float8", "bfloat16")


def _a5_matmul(family, variant, us, shape, splits_tail=False):
    tiling = Tiling(256, 256, 128, 64)
    tiles = tiles_of(*shape[:2], tiling, 4)
    plan = dealt(with_tail_split(tiles, 32) if splits_tail else tiles, 32)
    return _matmul(family, variant, "a5", us, shape, tiling, plan)


def a5_tails():
    # hicann/catlass: docs/en/2_Design/01_kernel_design/05_aswt.md. The first two have no tail to split.
    yield _a5_matmul("A5 GEMM tails", "", 14.95, (1024, 1024, 1024))
    yield _a5_matmul("A5 GEMM tails", "", 11.95, (2048, 2048, 256))
    for shape, plain, split in (
        ((2208, 2048, 512), 22.07, 18.65),
        ((1024, 2368, 512), 16.02, 12.00),
        ((1024, 2368, 2048), 45.88, 34.25),
    ):
        yield _a5_matmul("A5 GEMM tails", "plain", plain, shape)
        yield _a5_matmul("A5 GEMM tails", "tail split", split, shape, True)


def a5_stores():
    # hicann/catlass: examples/46_ascend950_matmul_fixpipe_opti, with the direct store
    for shape, us in (((567, 488, 399), 6.53), ((2058, 2038, 256), 20.69), ((2058, 2048, 256), 13.81)):
        yield _a5_matmul("A5 ragged GEMM", "", us, shape)


POINTS = [
    point
    for family in (gemm, thin_gemm, quantised, flash_attention, top_k, tensor_matmul, a5_fp8, a5_tails, a5_stores)
    for point in family()
]
