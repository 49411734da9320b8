"""Small kernels whose time has an evident direction."""

import numpy as np
import pytest
import tilelang
import tilelang.language as T

import tilewright


def exponentials(rows, width, blocks=1, slots=1, rows_at_once=1):
    """Each vector core loads, computes and stores its rows, through that many slots."""
    steps = rows // (2 * blocks * rows_at_once)

    @T.prim_func
    def exponentials(X: T.Tensor((rows, width), "float32"), Y: T.Tensor((rows, width), "float32")):
        with T.Kernel(blocks, is_npu=True) as (block, lane), T.Scope("V"):
            tiles = T.alloc_ub((slots, rows_at_once, width), "float32")
            T.init_flag({"mte3": {"mte2": range(slots)}})
            for step in T.serial(steps):
                row, slot = ((2 * block + lane) * steps + step) * rows_at_once, step % slots
                T.wait_flag("mte3", "mte2", slot)
                T.copy(X[row, 0], tiles[slot, :, :])
                T.set_flag("mte2", "v", slot)
                T.wait_flag("mte2", "v", slot)
                T.tile.exp(tiles[slot, :, :], tiles[slot, :, :])
                T.set_flag("v", "mte3", slot)
                T.wait_flag("v", "mte3", slot)
                T.copy(tiles[slot, :, :], Y[row, 0])
                T.set_flag("mte3", "mte2", slot)
            T.clear_flag({"mte3": {"mte2": range(slots)}})

    kernel = tilelang.compile(exponentials)
    return lambda: kernel(*np.zeros((2, rows, width), np.float32))


def product(size, tile_m=128, tile_n=128):
    """With one slot for each operand."""
    across = size // tile_n
    matrix = T.Tensor((size, size), "float16")

    @T.prim_func
    def product(A: matrix, B: matrix, C: matrix):
        with T.Kernel(size // tile_m * across, is_npu=True) as (block, _), T.Scope("C"):
            A_L1, B_L1 = T.alloc_L1((tile_m, 64), "float16"), T.alloc_L1((64, tile_n), "float16")
            total = T.alloc_L0C((tile_m, tile_n), "float32")
            for step in T.serial(size // 64):
                T.copy(A[block // across * tile_m, step * 64], A_L1)
                T.copy(B[step * 64, block % across * tile_n], B_L1)
                T.gemm_v0(A_L1, B_L1, total, init=step == 0)
            T.copy(total, C[block // across * tile_m, block % across * tile_n])

    return product


def modelled(launch):
    with tilewright.profile(values=False) as kernels:
        launch()
    (kernel,) = kernels
    return kernel


@pytest.fixture(name="exponentials", scope="session")
def exponentials_fixture():
    return exponentials


@pytest.fixture(name="product", scope="session")
def product_fixture():
    return product


@pytest.fixture(name="modelled", scope="session")
def modelled_fixture():
    return modelled


@pytest.fixture(autouse=True, scope="module")
def on_a3():
    """TileLang's default platform is that of the device, once torch has been imported."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TL_PLATFORM", "A3")
        yield
