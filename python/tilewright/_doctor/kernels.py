"""The same tiny kernel in each dialect: it doubles `x` into `out`. Importing this needs the drop-ins."""

# A dialect's annotations are shapes, not types.
# mypy: ignore-errors
import pypto
import pypto.language as pl
import tilelang
import tilelang.language as T

SHAPE = (16, 64)


@pl.jit
def in_pl(x: pl.Tensor[SHAPE, pl.FP32], out: pl.Out[pl.Tensor[SHAPE, pl.FP32]]) -> None:
    with pl.at(level=pl.Level.CORE_GROUP):
        out[:, :] = pl.add(x, x)


@pypto.frontend.jit
def in_tensor(x: pypto.Tensor(), out: pypto.Tensor()) -> None:
    pypto.set_vec_tile_shapes(*SHAPE)
    out[:] = x + x


@tilelang.compile
@T.prim_func
def in_tilelang(x: T.Tensor(SHAPE), out: T.Tensor(SHAPE)) -> None:
    with T.Kernel(1, is_npu=True), T.Scope("V"):
        tile = T.alloc_ub(SHAPE, "float32")
        T.copy(x, tile)
        T.tile.add(tile, tile, tile)
        T.copy(tile, out)
