"""Two results through one scratch tensor, in a manual scope, where only `deps=` orders the tasks.

Run it with `tilewright check task_edges.py`, and then again with any one dependence removed.
"""

import numpy as np
import pypto.language as pl

CORE = pl.Level.CORE_GROUP


@pl.jit
def two_powers(x: pl.Tensor, square: pl.Out[pl.Tensor], cube: pl.Out[pl.Tensor]):
    scratch = pl.create_tensor([16, 64], dtype=pl.FP32)
    with pl.manual_scope():
        with pl.at(level=CORE) as shifted:
            scratch[:, :] = pl.add(x[:, :], 1.0)
        with pl.at(level=CORE, deps=[shifted]) as squared:
            square[:, :] = pl.mul(scratch[:, :], scratch[:, :])
        # The scratch is free only once its reader is done.
        with pl.at(level=CORE, deps=[squared]) as lowered:
            scratch[:, :] = pl.sub(x[:, :], 1.0)
        with pl.at(level=CORE, deps=[lowered]):
            cube[:, :] = pl.mul(pl.mul(scratch[:, :], scratch[:, :]), scratch[:, :])


if __name__ == "__main__":
    x = np.random.default_rng(0).standard_normal((16, 64), dtype=np.float32)
    square, cube = np.zeros_like(x), np.zeros_like(x)
    two_powers(x, square, cube)
    np.testing.assert_allclose(square, (x + 1) ** 2, rtol=1e-5)
    np.testing.assert_allclose(cube, (x - 1) ** 3, rtol=1e-5)
    print("each power matches NumPy")
