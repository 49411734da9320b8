"""Kernels of each dialect as torch operators."""

import itertools

import pypto
import pypto.language as pl
import pytest
import tilelang
import tilelang.language as T
import torch

import tilewright

WIDTH = 64
NUMBERS = itertools.count()


def register(kernel, **options):
    return tilewright.torch_operator(f"tilewright_test::scale{next(NUMBERS)}", kernel, **options)


@pl.jit
def scale_pl(x: pl.Tensor, factor: pl.Scalar[pl.FP32], out: pl.Out[pl.Tensor]):
    with pl.at(level=pl.Level.CORE_GROUP):
        out[:, :] = pl.cast(pl.mul(pl.cast(x, pl.FP32), factor), x.dtype)


@pypto.frontend.jit
def scale_tensor(x: pypto.Tensor(), out: pypto.Tensor(), factor: float):
    pypto.set_vec_tile_shapes(16, WIDTH)
    out[:] = x * factor


@tilelang.jit(out_idx=[2])
def scale_tilelang(dtype):
    rows = T.symbolic("rows")

    @T.prim_func
    def kernel(X: T.Tensor((rows, WIDTH), dtype), factor: T.float32, Y: T.Tensor((rows, WIDTH), dtype)):
        with T.Kernel(1, is_npu=True), T.Scope("V"):
            narrow, wide = T.alloc_ub((WIDTH,), dtype), T.alloc_ub((WIDTH,), "float32")
            for row in T.serial(rows):
                T.copy(X[row, :], narrow)
                T.copy(narrow, wide)
                T.tile.mul(wide, wide, factor)
                T.copy(wide, narrow)
                T.copy(narrow, Y[row, :])

    return kernel


def scaling(dialect, dtype):
    if dialect == "tilelang":
        operator = register(scale_tilelang(dtype))
        return lambda x: operator(x, 4.0)
    operator = register(scale_pl) if dialect == "pl" else register(scale_tensor, mutates=["out"])

    def scale(x):
        out = torch.empty_like(x)
        operator(*((x, 4.0, out) if dialect == "pl" else (x, out, 4.0)))
        return out

    return scale


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("dialect", ["pl", "tensor", "tilelang"])
@pytest.mark.parametrize(("device", "backend"), [("npu", "inductor"), ("cpu", "aot_eager")])
def test_an_operator_works_in_eager_mode_and_compiled(dialect, dtype, device, backend):
    scale = scaling(dialect, dtype)
    torch.compiler.reset()
    compiled = torch.compile(lambda x: scale(x + x) - x, fullgraph=True, backend=backend, dynamic=True)
    for rows in (16, 5):
        x = torch.randint(-8, 8, (rows, WIDTH)).to(device, getattr(torch, dtype))
        assert torch.equal(scale(x), 4 * x)
        assert torch.equal(compiled(x), 7 * x)


def test_the_schema_says_what_is_written():
    def schema(operator):
        return str(operator._opoverload._schema).partition("(")[2]

    assert schema(register(scale_pl)) == "Tensor x, Scalar factor, Tensor(a2!) out) -> ()"
    assert schema(register(scale_tensor)) == "Tensor(a0!) x, Tensor(a1!) out, float factor) -> ()"
    assert schema(register(scale_tilelang("float16"))) == "Tensor X, float factor) -> Tensor"


@pytest.mark.parametrize(
    ("name", "kernel", "mutates", "message"),
    [
        ("lib::op", scale_tilelang, None, "is not a kernel"),
        ("op", scale_pl, None, "has no namespace"),
        ("lib::op", scale_tensor, ["outt"], "did you mean `out`"),
    ],
)
def test_a_wrong_call_is_explained(name, kernel, mutates, message):
    with pytest.raises(tilewright.KernelError, match=message):
        tilewright.torch_operator(name, kernel, mutates=mutates)
