"""What `check` costs, beside running the same kernels."""

import runpy
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import tilelang
import tilelang.language as T
import torch
from harness import (
    Row,
    Work,
    duration,
    median_seconds,
    memory_limit,
    on_two_threads,
    peak_extra_mib,
    speed_ratio,
    time_ratio,
)

import tilewright
from tilewright import _settings

TITLE = "The checker"
EXAMPLES = Path(__file__).parents[1] / "examples" / "tilelang"


def checked(work: Work) -> Work:
    def run() -> None:
        with tilewright.check() as findings:
            work()
        assert all(each.kind == "coverage" for each in findings)

    return run


def lowered(work: Work) -> Work:
    def run() -> None:
        with _settings.override(lowered=True):
            work()

    return run


def example(name: str, factory: str, sizes: tuple[int, ...], *inputs: torch.Tensor) -> Work:
    kernel = runpy.run_path(str(EXAMPLES / f"{name}.py"))[factory](*sizes)
    arguments = [each.npu() for each in inputs]
    return lambda: kernel(*arguments)


def softplus(count: int) -> Work:
    return example("double_buffer", "softplus", (count, 1024), torch.randn(count, 1024))


@T.prim_func
def scale_by_elements(X: T.Tensor((1024, 1024), "float32"), Y: T.Tensor((1024, 1024), "float32")):
    with T.Kernel(32, is_npu=True) as (block, lane), T.Scope("V"):
        given, scaled = T.alloc_ub((16, 1024), "float32"), T.alloc_ub((16, 1024), "float32")
        T.copy(X[(2 * block + lane) * 16, 0], given)
        T.barrier_all()
        for row in T.serial(16):
            for column in T.serial(1024):
                scaled[row, column] = given[row, column] * 2.0 + 1.0
        T.barrier_all()
        T.copy(scaled, Y[(2 * block + lane) * 16, 0])


def rows() -> Iterator[Row]:
    gemm = example("gemm", "matmul", (1024, 1024, 1024), *torch.randn(2, 1024, 1024).half())
    attention = example("flash_attention", "attention", (4, 512, 128), *torch.randn(3, 4, 512, 128).half())
    # Below 32 MiB, the allocator reuses an output's pages, and so would spare only the smaller size its page faults.
    small, large = softplus(8192), softplus(81920)
    for name, work, limit in (
        ("GEMM 1024³", gemm, 2),
        ("Attention 4x512x128", attention, 2),
        ("Softplus by rows", small, 5),
    ):
        torch.testing.assert_close(_result_under_check(work), work())
        yield time_ratio(name, checked(work), "`run --lowered`", lowered(work), limit)
        yield time_ratio(name, checked(work), "`run`", work, 5)

    x = torch.randn(1024, 1024).npu()
    by_elements = partial(tilelang.compile(scale_by_elements, out_idx=[1]), x)
    torch.testing.assert_close(_result_under_check(by_elements), x * 2 + 1)
    yield time_ratio("Loops over a million scalars", checked(by_elements), "`run`", by_elements, 5)
    for name, work in (("GEMM 1024³", gemm), ("Attention 4x512x128", attention)):
        yield speed_ratio(f"{name}, two threads", on_two_threads(checked(work)), {"one thread": checked(work)}, 1.5)

    once, tenfold = median_seconds(checked(small), checked(large))
    growth = tenfold / once
    peer = f"a tenth of the size, {duration(once)}"
    yield Row(
        "Softplus, ten times the rows", duration(tenfold), peer, f"{growth:.1f}x its time", "at most 12x", growth <= 12
    )
    allowed = 2 * peak_extra_mib(lowered(large)) + 256
    yield memory_limit("Memory to check that", peak_extra_mib(checked(large)), round(allowed))


def _result_under_check(work: Work) -> object:
    with tilewright.check():
        return work()
