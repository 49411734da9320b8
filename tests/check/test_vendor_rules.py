"""Kernels that run here but not through the vendor's compiler. Each marks its findings, as in `# error: alignment`."""

import contextlib
import re
import runpy
import textwrap

import pytest

import tilewright

PL = """import numpy
import pypto.language as pl

CORE = pl.Level.CORE_GROUP

@pl.jit.incore
def double(a: pl.Tensor, b: pl.Out[pl.Tensor]):
    b[:, :] = pl.mul(a[:, :], 2.0)
    return b

@pl.jit.incore
def double_and_hold(a: pl.InOut[pl.Tensor], b: pl.Out[pl.Tensor]):
    b[:, :] = pl.mul(a[:, :], 2.0)
    return b

@pl.jit.incore
def take_ids(ids: pl.Array, b: pl.Out[pl.Tensor]):
    b[:, :] = pl.full([16, 64], pl.FP32, 1.0)

@pl.jit
def kernel(x: pl.InOut[pl.Tensor], y: pl.InOut[pl.Tensor]):
{}

kernel(*numpy.ones((2, 16, 64), "float32"))
"""
PL_CASES = {
    "a row of whole blocks": """
        with pl.at(level=CORE):
            y[0:8, 0:8] = pl.row_expand_mul(pl.exp(x[0:8, 0:8]), pl.row_sum(x[0:8, :]))
            y[8:16, 0:8] = pl.exp(pl.slice(x, [8, 8], [0, 0], [8, 3]))
    """,
    "a short row, and a short column": """
        with pl.at(level=CORE):
            y[:, 0:4] = pl.exp(x[:, 0:4])  # error: alignment
            y[0:4, 8:9] = pl.row_sum(x[0:4, :])  # error: alignment
    """,
    "part of a fractal": """
        with pl.at(level=CORE):
            y[0:8, 0:16] = pl.matmul(x[0:8, :], x[:, :], b_trans=True)  # error: alignment
    """,
    "Python's own constructs": """
        ids = []
        for row in range(2):  # error: unsupported
            with pl.at(level=CORE) as task:
                y[8 * row : 8 * row + 8, :] = x[0:8, :]
            ids.append(task)  # error: unsupported
    """,
    "a break in a parallel loop": """
        for row in pl.parallel(2):
            if row == 1:
                break  # error: unsupported
            y = double(x, y)
    """,
    "forms of spmd": """
        with pl.at(level=CORE) as first:
            y[:, :] = x[:, :]
        for block in pl.spmd(2, deps=[first]):  # error: unsupported
            y[8 * block : 8 * block + 8, :] = x[0:8, :]
        with pl.spmd(1):  # error: unsupported
            y[:, :] = pl.exp(x[:, :])
    """,
    "options that are not spelled out": """
        options = [pl.split(pl.SplitMode.NONE)]
        with pl.at(level=CORE, optimizations=options):  # error: unsupported
            y[:, :] = x[:, :]
        y, _ = pl.submit(double, x, y)  # error: unsupported
    """,
    "an array crosses a call": """
        take_ids(pl.array.create(2, pl.TASK_ID), y)  # error: unsupported
    """,
    "an output is made anew": """
        y = double(x, y)
        y = pl.create_tensor([16, 64], pl.FP32)  # error: unsupported
    """,
    "tensors that the runtime cannot make": """
        zeros = pl.create_tensor([16, 64], pl.FP16, init_value=0)
        ones = pl.create_tensor([16, 64], pl.FP16, init_value=1.0)  # error: unsupported
        deep = pl.reshape(x, [2, 2, 2, 2, 2, 32])  # error: unsupported
    """,
    "stores by tile and by element": """
        with pl.at(level=CORE):
            y[0:8, :] = pl.full([8, 64], pl.FP32, -1.0)
            pl.write(y, [9, 0], pl.read(x, [0, 0]))  # error: unsupported
        with pl.at(level=CORE):
            y[:, :] = pl.full([16, 64], pl.FP32, -1.0)
            pl.write(y, [9, 0], pl.read(x, [0, 0]))
    """,
    "a cast with no chain": """
        with pl.at(level=CORE):
            y[:, :] = pl.cast(pl.cast(x[:, :], pl.INT8), pl.FP32)
            wide = pl.cast(x[:, :], pl.UINT64)  # error: unsupported
    """,
    "barriers": """
        for block in pl.spmd(24, sync_start=True):
            pl.system.syncall()
        for block in pl.spmd(4):
            pl.system.syncall(mode="soft")
        for block in pl.spmd(4, sync_start=True):
            pl.system.syncall()  # error: unsupported
        for block in pl.spmd(24):
            pl.system.syncall()  # error: unsupported
    """,
    "work on the wrong side of a lane region": """
        with pl.at(level=CORE):
            grown = pl.exp(x[:, :])  # error: unsupported
            for lane in pl.split_aiv(2, mode=pl.SplitMode.NONE):
                product = pl.matmul(x[:, :], x[:, :], b_trans=True)  # error: unsupported
                y[:, :] = pl.exp(grown)
    """,
    "arithmetic in orchestration": """
        y[:, :] = pl.exp(x)  # error: unsupported
    """,
    "a reader that is declared to write holds the next writer back": """
        y = double_and_hold(x, y)
        with pl.at(level=CORE):
            x[:, :] = pl.full([16, 64], pl.FP32, 0.0)
    """,
    "a plain reader does not": """
        y = double(x, y)
        with pl.at(level=CORE):
            x[:, :] = pl.full([16, 64], pl.FP32, 0.0)  # error: race
    """,
}

TENSOR = """import pypto
import torch

@pypto.frontend.jit
def kernel(x: pypto.Tensor(), y: pypto.Tensor()):
{}

kernel(torch.ones(256, 512), torch.ones(256, 512))
"""
TENSOR_CASES = {
    "tiles that fit": """
        pypto.set_vec_tile_shapes(32, 512)
        pypto.set_cube_tile_shapes([128, 128], [128, 256], [128, 128], enable_split_k=True)
        y[:] = x + pypto.sum(pypto.matmul(x, x, pypto.DT_FP32, b_trans=True), -1, keepdim=True)
    """,
    "a vector tile of too few axes": """
        pypto.set_vec_tile_shapes(64)
        y[:] = x + 1.0  # error: unsupported
    """,
    "vector tiles that are too large or ragged": """
        pypto.set_vec_tile_shapes(256, 512)
        grown = pypto.exp(x)  # error: overflow
        pypto.set_vec_tile_shapes(64, 512)
        sums = pypto.sum(grown, -1, keepdim=True)  # warning: unsupported
        pypto.set_vec_tile_shapes(8, 12)
        y[:] = grown / sums  # warning: alignment
    """,
    "cube tiles that do not fit": """
        pypto.set_vec_tile_shapes(8, 64)
        pypto.set_cube_tile_shapes([256, 256], [128, 128], [16, 16])  # error: overflow
        y[0:, 0:] = pypto.matmul(x, x, pypto.DT_FP32, b_trans=True)
    """,
    "cube tiles that do not divide": """
        pypto.set_cube_tile_shapes([64, 96], [64, 64], [64, 64])  # error: unsupported
        y[0:, 0:] = pypto.matmul(x, x, pypto.DT_FP32, b_trans=True)
    """,
    "a split depth with a ReLU": """
        pypto.set_vec_tile_shapes(8, 64)
        pypto.set_cube_tile_shapes([64, 64], [64, 64], [64, 64], enable_split_k=True)
        relu = {"relu_type": pypto.ReLuType.RELU}
        y[0:, 0:] = pypto.matmul(x, x, pypto.DT_FP32, b_trans=True, extend_params=relu)  # error: unsupported
    """,
}
SCRIPTS = {
    name: frame.format(textwrap.indent(textwrap.dedent(body), "    "))
    for frame, cases in ((PL, PL_CASES), (TENSOR, TENSOR_CASES))
    for name, body in cases.items()
}


@pytest.mark.parametrize("name", SCRIPTS)
def test_just_the_marked_findings_are_reported(name, tmp_path):
    marks = [re.search(r"# (error|warning): (\S+)", line) for line in SCRIPTS[name].split("\n")]
    expected = {(number, *mark.groups()) for number, mark in enumerate(marks, 1) if mark}
    path = tmp_path / "kernel.py"
    path.write_text(SCRIPTS[name])
    with (
        contextlib.suppress(tilewright.KernelError) if expected else contextlib.nullcontext(),
        tilewright.check() as findings,
    ):
        runpy.run_path(str(path))
    assert {(each.line, each.severity, each.kind) for each in findings} == expected
    assert all(each.hint for each in findings)
