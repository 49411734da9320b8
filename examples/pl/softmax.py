"""Softmax over the rows of a matrix, a band of rows to each task."""

import numpy as np
import pypto.language as pl

ROWS, COLUMNS = 512, 256
BAND = 32


@pl.jit
def softmax(x: pl.Tensor[[ROWS, COLUMNS], pl.FP32], out: pl.Out[pl.Tensor[[ROWS, COLUMNS], pl.FP32]]):
    for row in pl.parallel(0, ROWS, BAND):
        with pl.at(level=pl.Level.CORE_GROUP):
            scores = x[row : row + BAND, :]
            # With the largest score at 0, no exponential overflows.
            weights = pl.exp(pl.row_expand_sub(scores, pl.row_max(scores)))
            out[row : row + BAND, :] = pl.row_expand_div(weights, pl.row_sum(weights))
    return out


if __name__ == "__main__":
    x = np.random.default_rng(0).normal(scale=10, size=(ROWS, COLUMNS)).astype(np.float32)
    out = np.empty_like(x)
    softmax(x, out)

    expected = np.exp(x.astype(np.float64))
    expected /= expected.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(out, expected, rtol=1e-5, atol=1e-30)
    print(f"softmax of {ROWS}x{COLUMNS} matches NumPy; the largest error is {np.abs(out - expected).max():.1e}")
