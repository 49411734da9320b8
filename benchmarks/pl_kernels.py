"""The basic kernels, written in `pypto.language` as for the chip."""

import functools
import statistics
import time
from collections.abc import Iterator
from typing import Any

import pypto.language as pl
import torch
from harness import (
    Row,
    fp32_gemms,
    median_seconds,
    memory_limit,
    peak_extra_mib,
    speed_ratio,
    threads,
    time_limit,
    time_ratio,
)

TITLE = "`pypto.language`"
SIDE = 1024


@pl.jit
def matmul(a: pl.Tensor, b: pl.Tensor, c: pl.Out[pl.Tensor]):
    for m in pl.parallel(0, SIDE, 128):
        for n in pl.parallel(0, SIDE, 256):
            with pl.at(level=pl.Level.CORE_GROUP):
                total = pl.matmul(a[m : m + 128, 0:64], b[0:64, n : n + 256], out_dtype=pl.FP32)
                for k in pl.range(64, SIDE, 64):
                    total = pl.matmul_acc(total, a[m : m + 128, k : k + 64], b[k : k + 64, n : n + 256])
                c[m : m + 128, n : n + 256] = total
    return c


@pl.jit
def softmax(x: pl.Tensor, y: pl.Out[pl.Tensor]):
    for row in pl.parallel(0, 4096, 8):
        with pl.at(level=pl.Level.CORE_GROUP):
            scores = x[row : row + 8, :]
            weights = pl.exp(pl.row_expand_sub(scores, pl.row_max(scores)))
            y[row : row + 8, :] = pl.row_expand_div(weights, pl.row_sum(weights))
    return y


def make_add(rows: int) -> Any:
    @pl.jit
    def add(a: pl.Tensor, b: pl.Tensor, c: pl.Out[pl.Tensor]):
        for row in pl.parallel(0, rows, 8):
            with pl.at(level=pl.Level.CORE_GROUP):
                c[row : row + 8, :] = pl.add(a[row : row + 8, :], b[row : row + 8, :])
        return c

    return add


def first_call_seconds(rows: int) -> float:
    a, c = torch.randn(rows, 64), torch.empty(rows, 64)
    start = time.perf_counter()
    make_add(rows)(a, a, c)
    seconds = time.perf_counter() - start
    torch.testing.assert_close(c, a + a)
    return seconds


def rows() -> Iterator[Row]:
    peaks = []
    for dtype, name in ((torch.float16, "fp16"), (torch.float32, "fp32")):
        a, b, c = torch.randn(SIDE, SIDE).to(dtype), torch.randn(SIDE, SIDE).to(dtype), torch.zeros(SIDE, SIDE)
        multiply = functools.partial(matmul, a, b, c)
        peaks.append(peak_extra_mib(multiply))
        torch.testing.assert_close(c, a.float() @ b.float(), rtol=1e-4, atol=1e-3)
        yield speed_ratio(f"Matmul 1024³ {name}, 128x256x64 tiles", multiply, fp32_gemms(a, b), at_least=0.75)

    yield speed_ratio("Matmul 1024³ fp32, two threads", threads(2)(multiply), {"one thread": threads(1)(multiply)}, 1.7)

    x, y = torch.randn(4096, 1024), torch.zeros(4096, 1024)
    peaks.append(peak_extra_mib(lambda: softmax(x, y)))
    torch.testing.assert_close(y, x.softmax(-1))
    yield time_ratio(
        "Softmax 4096x1024", lambda: softmax(x, y), "`torch.softmax`", lambda: torch.softmax(x, -1, out=y), 1.25
    )

    add = make_add(SIDE)
    peaks.append(peak_extra_mib(lambda: add(a, b, c)))
    torch.testing.assert_close(c, a + b)
    yield time_ratio("Add 1024x1024", lambda: add(a, b, c), "`torch.add`", lambda: torch.add(a, b, out=c), 3)

    first_calls = [first_call_seconds(8 * size) for size in range(1, 10)]
    yield time_limit("First call of a small kernel, source to result", statistics.median(first_calls), 50e-3)

    tiny, one, out = make_add(8), torch.ones(8, 8), torch.empty(8, 8)
    yield time_limit("Later calls of a tiny kernel", *median_seconds(lambda: tiny(one, one, out)), 30e-6)
    yield memory_limit("Memory beyond the arguments, the most of the above", max(peaks), 64)
