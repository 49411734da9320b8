"""A GEMM and an add, written in TileLang as for the chip."""

from collections.abc import Iterator
from typing import Any

import tilelang
import tilelang.language as T
import torch
from harness import Row, fp32_gemms, speed_ratio, time_ratio

TITLE = "TileLang"
SIDE = 1024
Matrix = T.Tensor((SIDE, SIDE), "float16")
Floats = T.Tensor((SIDE, SIDE), "float32")


@tilelang.jit(pass_configs={"tl.ascend_auto_sync": True})
def make_gemm() -> Any:
    @T.prim_func
    def gemm(a: Matrix, b: Matrix, c: Matrix):
        with T.Kernel((SIDE // 128) * (SIDE // 256), is_npu=True) as (block, _):
            row, column = block // (SIDE // 256) * 128, block % (SIDE // 256) * 256
            left = T.alloc_L1((128, 64), "float16")
            right = T.alloc_L1((64, 256), "float16")
            total = T.alloc_L0C((128, 256), "float32")
            with T.Scope("C"):
                for step in T.serial(SIDE // 64):
                    T.copy(a[row, step * 64], left)
                    T.copy(b[step * 64, column], right)
                    T.gemm_v0(left, right, total, init=step == 0)
                T.copy(total, c[row, column])

    return gemm


@tilelang.jit(pass_configs={"tl.ascend_auto_sync": True})
def make_add(by_element: bool) -> Any:
    @T.prim_func
    def add(a: Floats, b: Floats, c: Floats):
        with T.Kernel(SIDE // 16, is_npu=True) as (block, lane):
            row = block * 16 + lane * 8
            x = T.alloc_ub((8, SIDE), "float32")
            y = T.alloc_ub((8, SIDE), "float32")
            z = T.alloc_ub((8, SIDE), "float32")
            with T.Scope("V"):
                T.copy(a[row, 0], x)
                T.copy(b[row, 0], y)
                if by_element:
                    for i, j in T.Parallel(8, SIDE):
                        z[i, j] = x[i, j] + y[i, j]
                else:
                    T.tile.add(z, x, y)
                T.copy(z, c[row, 0])

    return add


def rows() -> Iterator[Row]:
    a, b = torch.randn(SIDE, SIDE), torch.randn(SIDE, SIDE)
    halves = [each.half().npu() for each in (a, b, a)]
    gemm = make_gemm()
    gemm(*halves)
    torch.testing.assert_close(halves[2].cpu().float(), a.half().float() @ b.half().float(), rtol=2e-3, atol=1e-2)
    yield speed_ratio("GEMM 1024³ fp16, 128x256x64 tiles", lambda: gemm(*halves), fp32_gemms(a, b), at_least=0.7)

    by_element, by_tile = make_add(True), make_add(False)
    for add in (by_element, by_tile):
        floats = [each.npu() for each in (a, b, a)]
        add(*floats)
        torch.testing.assert_close(floats[2].cpu(), a + b)
    yield time_ratio(
        "Add 1024x1024 with `T.Parallel`", lambda: by_element(*floats), "`T.tile.add`", lambda: by_tile(*floats), 1.3
    )
