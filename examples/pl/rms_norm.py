"""RMS normalisation of any number of tokens. The last tile is ragged, so only its valid rows move."""

import numpy as np
import pypto.language as pl

TOKENS = pl.dynamic("TOKENS")
HIDDEN = 512
TILE = 16
EPSILON = 1e-6


@pl.jit
def rms_norm(
    x: pl.Tensor[[TOKENS, HIDDEN], pl.FP32],
    gain: pl.Tensor[[1, HIDDEN], pl.FP32],
    out: pl.Out[pl.Tensor[[TOKENS, HIDDEN], pl.FP32]],
):
    tokens = pl.tensor.dim(x, 0)
    for row in pl.parallel(0, tokens, TILE):
        with pl.at(level=pl.Level.CORE_GROUP):
            tile = pl.slice(x, [TILE, HIDDEN], [row, 0], valid_shape=[pl.min(TILE, tokens - row), HIDDEN])
            mean_square = pl.mul(pl.row_sum(pl.mul(tile, tile)), 1.0 / HIDDEN)
            normalised = pl.row_expand_mul(tile, pl.rsqrt(pl.add(mean_square, EPSILON)))
            out = pl.assemble(out, pl.col_expand_mul(normalised, gain), [row, 0])
    return out


if __name__ == "__main__":
    generator = np.random.default_rng(0)
    x = generator.normal(size=(75, HIDDEN)).astype(np.float32)
    gain = generator.normal(size=(1, HIDDEN)).astype(np.float32)
    out = np.empty_like(x)
    rms_norm(x, gain, out)

    expected = gain * x / np.sqrt(np.mean(np.square(x, dtype=np.float64), axis=1, keepdims=True) + EPSILON)
    np.testing.assert_allclose(out, expected, rtol=1e-5)
    print(f"rms_norm of {len(x)} tokens matches NumPy; the largest error is {np.abs(out - expected).max():.1e}")
