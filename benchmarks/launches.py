"""What compiling, calling and scheduling cost, apart from any arithmetic."""

import runpy
import statistics
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pypto.language as pl
import torch
from harness import Row, median_seconds, memory_limit, peak_extra_mib, threads, time_limit

TITLE = "Compiling and launching"
TASKS = 100_000
STATEMENTS = 5000
HEADER = """import pypto.language as pl

@pl.jit
def long(x: pl.Tensor, y: pl.Out[pl.Tensor]):
"""
# Five statements.
TASK = """    with pl.at(level=pl.Level.CORE_GROUP):
        tile{n} = x[{n} * 8 : {n} * 8 + 8, :]
        square{n} = pl.mul(tile{n}, tile{n})
        shifted{n} = pl.add(square{n}, 1.0)
        y[{n} * 8 : {n} * 8 + 8, :] = shifted{n}
"""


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


def long_kernel_seconds() -> float:
    tasks = STATEMENTS // 5
    x, y = torch.randn(2, 8 * tasks, 64)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "long.py"
        path.write_text(HEADER + "".join(TASK.format(n=n) for n in range(tasks)))
        start = time.perf_counter()
        runpy.run_path(str(path))["long"](x, y)
        seconds = time.perf_counter() - start
    torch.testing.assert_close(y, x * x + 1)
    return seconds


def rows() -> Iterator[Row]:
    first_calls = [first_call_seconds(8 * size) for size in range(1, 10)]
    yield time_limit("First call of a small kernel, source to result", statistics.median(first_calls), 50e-3)
    yield time_limit("The same with 5,000 statements", statistics.median(long_kernel_seconds() for _ in range(3)), 2)

    tiny, one, out = make_add(8), torch.ones(8, 8), torch.empty(8, 8)
    yield time_limit("Later calls of a tiny kernel", *median_seconds(lambda: tiny(one, one, out)), 30e-6)

    a, c = torch.randn(2, 8 * TASKS, 8)
    many = partial(make_add(8 * TASKS), a, a, c)
    for count, name in ((1, "one thread"), (2, "two threads")):
        c.zero_()
        with threads(count):
            peak = peak_extra_mib(many)
            torch.testing.assert_close(c, a + a)
            yield time_limit(f"Each of 100,000 tasks that add 8x8, {name}", median_seconds(many)[0] / TASKS, 2e-6)
    yield memory_limit("Memory beyond the arguments for those tasks", peak, 4)
