"""A bias that `pypto.language` puts in the bias table."""

import numpy as np
import pypto.language as pl

from tilewright import _settings


def test_the_bias_table_starts_the_product(tmp_path):
    def staged(tensor, shape, space):
        return pl.move(pl.load(tensor, [0, 0], shape, target_memory=pl.MemorySpace.Mat), target_memory=space)

    @pl.jit
    def biased(a: pl.Tensor, b: pl.Tensor, row: pl.Tensor, out: pl.Out[pl.Tensor]):
        with pl.at(level=pl.Level.CORE_GROUP):
            left = staged(a, [16, 64], pl.MemorySpace.Left)
            right = staged(b, [64, 32], pl.MemorySpace.Right)
            pl.store(pl.matmul_bias(left, right, staged(row, [1, 32], pl.MemorySpace.Bias)), [0, 0], out)
        return out

    random = np.random.default_rng(0)
    a, b, row, out = (random.integers(8, size=shape).astype("f4") for shape in [(16, 64), (64, 32), (1, 32), (16, 32)])
    with _settings.override(emit=f"cpp:{tmp_path}"):
        biased(a, b, row, out)
    np.testing.assert_array_equal(out, a @ b + row)
    (record,) = tmp_path.iterdir()
    assert "TMATMUL_BIAS(" in record.read_text()
