"""The same computation gives the same values in every dialect."""

import subprocess
import sys

import pypto
import pypto.language as pl
import pytest
import tilelang
import tilelang.language as T
import torch

ROWS, COLUMNS, DEPTH, BAND = 64, 128, 96, 16


@pl.jit
def pl_softmax(x: pl.Tensor[[ROWS, COLUMNS], pl.FP32], out: pl.Out[pl.Tensor[[ROWS, COLUMNS], pl.FP32]]):
    for row in pl.parallel(0, ROWS, BAND):
        with pl.at(level=pl.Level.CORE_GROUP):
            scores = x[row : row + BAND, :]
            weights = pl.exp(pl.row_expand_sub(scores, pl.row_max(scores)))
            out[row : row + BAND, :] = pl.row_expand_div(weights, pl.row_sum(weights))
    return out


@pypto.frontend.jit
def tensor_softmax(x: pypto.Tensor(), out: pypto.Tensor()):
    weights = pypto.exp(x - pypto.amax(x, -1, True))
    out[:] = weights / pypto.sum(weights, -1, True)


@tilelang.jit
def tilelang_softmax():
    @T.prim_func
    def kernel(x: T.Tensor((ROWS, COLUMNS), "float32"), out: T.Tensor((ROWS, COLUMNS), "float32")):
        with T.Kernel(ROWS // BAND // 2, is_npu=True) as (block, lane):
            row = (block * 2 + lane) * BAND
            scores = T.alloc_ub((BAND, COLUMNS), "float32")
            spread = T.alloc_ub((BAND, COLUMNS), "float32")
            column = T.alloc_ub((BAND, 1), "float32")
            with T.Scope("V"):
                T.copy(x[row, 0], scores)
                T.barrier_all()
                T.reduce_max(scores, column, dim=-1)
                T.tile.broadcast(spread, column)
                T.tile.sub(scores, scores, spread)
                T.tile.exp(scores, scores)
                T.reduce_sum(scores, column, dim=-1)
                T.tile.broadcast(spread, column)
                T.tile.div(scores, scores, spread)
                T.barrier_all()
                T.copy(scores, out[row, 0])

    return kernel


@pl.jit
def pl_matmul(
    a: pl.Tensor[[ROWS, DEPTH], pl.FP16],
    b: pl.Tensor[[DEPTH, COLUMNS], pl.FP16],
    out: pl.Out[pl.Tensor[[ROWS, COLUMNS], pl.FP32]],
):
    for block in pl.spmd(ROWS // BAND):
        row = block * BAND
        out[row : row + BAND, :] = pl.matmul(a[row : row + BAND, :], b[:, :], out_dtype=pl.FP32)
    return out


@pypto.frontend.jit
def tensor_matmul(a: pypto.Tensor(), b: pypto.Tensor(), out: pypto.Tensor()):
    pypto.set_cube_tile_shapes([BAND, BAND], [DEPTH, DEPTH], [COLUMNS, COLUMNS])
    out[:] = pypto.matmul(a, b, pypto.DT_FP32)


@tilelang.jit
def tilelang_matmul():
    @T.prim_func
    def kernel(
        a: T.Tensor((ROWS, DEPTH), "float16"),
        b: T.Tensor((DEPTH, COLUMNS), "float16"),
        out: T.Tensor((ROWS, COLUMNS), "float32"),
    ):
        with T.Kernel(ROWS // BAND, is_npu=True) as (block, _):
            left = T.alloc_L1((BAND, DEPTH), "float16")
            right = T.alloc_L1((DEPTH, COLUMNS), "float16")
            total = T.alloc_L0C((BAND, COLUMNS), "float32")
            with T.Scope("C"):
                T.copy(a[block * BAND, 0], left)
                T.copy(b[0, 0], right)
                T.barrier_all()
                T.gemm_v0(left, right, total, init=True)
                T.barrier_all()
                T.copy(total, out[block * BAND, 0])

    return kernel


def assert_all_give(expected, kernels, *inputs):
    outputs = [torch.zeros(ROWS, COLUMNS) for _ in kernels]
    for kernel, output in zip(kernels, outputs, strict=True):
        kernel(*inputs, output)
        assert torch.equal(output, outputs[0])
    torch.testing.assert_close(outputs[0], expected.float(), rtol=1e-5, atol=2e-5)


def test_softmax():
    x = torch.randn(ROWS, COLUMNS, generator=torch.manual_seed(0))
    assert_all_give(x.double().softmax(-1), [pl_softmax, tensor_softmax, tilelang_softmax()], x)


def test_matmul():
    a, b = torch.randn(ROWS, DEPTH, generator=torch.manual_seed(0)).half(), torch.randn(DEPTH, COLUMNS).half()
    assert_all_give(a.double() @ b.double(), [pl_matmul, tensor_matmul, tilelang_matmul()], a, b)


BOTH_PYPTO_DIALECTS = """
import numpy as np
import pypto

@pypto.jit
def double(x: pypto.Tensor([8, 8], pypto.DT_FP32), out: pypto.Tensor()):
    out[:] = x * 2

@pl.jit
def increment(x: pl.Tensor[[8, 8], pl.FP32], out: pl.Out[pl.Tensor[[8, 8], pl.FP32]]):
    with pl.at(level=pl.Level.CORE_GROUP):
        out[:, :] = pl.add(x[:, :], 1.0)
    return out

x, y = np.ones((8, 8), "f4"), np.zeros((8, 8), "f4")
double(x, y)
increment(y, x)
print(x.sum(), frontend.jit is pypto.jit)
"""


@pytest.mark.parametrize("step", [1, -1])
def test_both_pypto_dialects_in_either_order(step, tmp_path):
    imports = ["import pypto.language as pl", "import pypto.frontend as frontend"][::step]
    script = tmp_path / "both.py"
    script.write_text("\n".join(imports) + BOTH_PYPTO_DIALECTS)
    assert subprocess.run([sys.executable, script], capture_output=True, text=True, check=True).stdout == "192.0 True\n"
