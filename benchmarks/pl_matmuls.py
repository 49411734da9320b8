"""Matrix products, written in `pypto.language` as for the chip."""

from collections.abc import Iterator
from functools import partial

import pypto.language as pl
import torch
from harness import Row, Work, fastest, fp32_gemms, memory_limit, on_two_threads, speed_ratio, verify

TITLE = "Matmul in `pypto.language`"


def make_matmul(a: torch.Tensor, b: torch.Tensor) -> tuple[Work, torch.Tensor]:
    """Tiles of up to 128x256x64, which fill L0C. Gives the launch and the tensor that it writes."""
    (rows, depth), columns = a.shape, b.shape[1]
    height = min(rows, 128)
    sums = pl.FP32 if a.is_floating_point() else pl.INT32

    @pl.jit
    def matmul(a: pl.Tensor, b: pl.Tensor, c: pl.Out[pl.Tensor]):
        for m in pl.parallel(0, rows, height):
            for n in pl.parallel(0, columns, 256):
                with pl.at(level=pl.Level.CORE_GROUP):
                    total = pl.matmul(a[m : m + height, 0:64], b[0:64, n : n + 256], out_dtype=sums)
                    for k in pl.range(64, depth, 64):
                        total = pl.matmul_acc(total, a[m : m + height, k : k + 64], b[k : k + 64, n : n + 256])
                    c[m : m + height, n : n + 256] = total
        return c

    c = torch.zeros(rows, columns, dtype=torch.float32 if a.is_floating_point() else torch.int32)
    return partial(matmul, a, b, c), c


def verified(a: torch.Tensor, b: torch.Tensor, peaks: list[float]) -> Work:
    multiply, c = make_matmul(a, b)
    # Some rows of every tile. All of them would take the oracle longer than the benchmark.
    peaks.append(verify(multiply, c[::15], a[::15].double() @ b.double(), 2e-3))
    return multiply


def float_rows(peaks: list[float], suffix: str = "") -> Iterator[Row]:
    peer = fastest(fp32_gemms(*torch.randn(2, 1024, 1024)))
    for side in (1024, 4096):
        for dtype, name in ((torch.float16, "fp16"), (torch.float32, "fp32")):
            a, b = torch.randn(2, side, side).to(dtype)
            ours = verified(a, b, peaks)
            yield speed_ratio(f"Matmul {side}³ {name}{suffix}", ours, {peer: fp32_gemms(a, b)[peer]}, 0.95)


def bf16_gemms(a: torch.Tensor, b: torch.Tensor) -> dict[str, Work]:
    """Without oneDNN, torch multiplies bf16 a hundred times slower than fp32."""
    if not torch.ops.mkldnn._is_mkldnn_bf16_supported():
        return {}
    weight = b.t().contiguous()
    return {"oneDNN bf16": lambda: a @ b, "oneDNN bf16, transposed": lambda: torch.nn.functional.linear(a, weight)}


def int8_gemms(a: torch.Tensor, b: torch.Tensor) -> dict[str, Work]:
    """`torch._int_mm` uses oneDNN only with VNNI. Without that, its quantised layer does, on weights packed before."""
    if torch.cpu._is_vnni_supported():
        return {"oneDNN int8": partial(torch._int_mm, a, b)}
    weight = torch.ops.onednn.qlinear_prepack(b.t().contiguous(), list(a.shape))
    operands = (a.view(torch.uint8), 1.0, 0, weight, torch.ones(1), torch.zeros(1, dtype=torch.int64), None)
    layer = torch.ops.onednn.qlinear_pointwise
    return {"oneDNN int8, packed": lambda: layer(*operands, 1.0, 0, torch.float32, "none", [], "")}


def rows() -> Iterator[Row]:
    peaks: list[float] = []
    yield from float_rows(peaks)

    a, b = torch.randn(2, 2048, 2048).bfloat16()
    yield speed_ratio("Matmul 2048³ bf16", verified(a, b, peaks), bf16_gemms(a, b) or fp32_gemms(a, b), 0.85)
    a, b = torch.randint(-128, 128, (2, 2048, 2048), dtype=torch.int8)
    yield speed_ratio("Matmul 2048³ int8", verified(a, b, peaks), int8_gemms(a, b), 0.85)

    a, b = torch.randn(16, 8192).bfloat16(), torch.randn(8192, 8192).bfloat16()
    peers = bf16_gemms(a, b) | fp32_gemms(a, b)
    yield speed_ratio("Decode matmul 16x8192x8192 bf16", verified(a, b, peaks), peers, 1)

    multiply = verified(*torch.randn(2, 1024, 1024), peaks)
    yield speed_ratio("Matmul 1024³ fp32, two threads", on_two_threads(multiply), {"one thread": multiply}, 1.8)
    yield memory_limit("Memory beyond the arguments, the most of the above", max(peaks), 256)
