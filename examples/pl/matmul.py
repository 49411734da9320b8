"""An FP16 matrix product. Each block owns one tile of the result, and accumulates it in FP32."""

import numpy as np
import pypto.language as pl

M, N, K = 256, 512, 384
TILE_M, TILE_N, TILE_K = 128, 256, 64


@pl.jit
def matmul(a: pl.Tensor[[M, K], pl.FP16], b: pl.Tensor[[K, N], pl.FP16], out: pl.Out[pl.Tensor[[M, N], pl.FP32]]):
    for block in pl.spmd((M // TILE_M) * (N // TILE_N)):
        m = block // (N // TILE_N) * TILE_M
        n = block % (N // TILE_N) * TILE_N
        acc = pl.matmul(a[m : m + TILE_M, 0:TILE_K], b[0:TILE_K, n : n + TILE_N], out_dtype=pl.FP32)
        for k in pl.pipeline(TILE_K, K, TILE_K, stage=2):
            acc = pl.matmul_acc(acc, a[m : m + TILE_M, k : k + TILE_K], b[k : k + TILE_K, n : n + TILE_N])
        out[m : m + TILE_M, n : n + TILE_N] = acc
    return out


if __name__ == "__main__":
    generator = np.random.default_rng(0)
    a = generator.normal(size=(M, K)).astype(np.float16)
    b = generator.normal(size=(K, N)).astype(np.float16)
    out = np.empty((M, N), np.float32)
    matmul(a, b, out)

    expected = a.astype(np.float64) @ b.astype(np.float64)
    np.testing.assert_allclose(out, expected, atol=1e-3)
    print(f"matmul of {M}x{K} by {K}x{N} matches NumPy; the largest error is {np.abs(out - expected).max():.1e}")
