"""Attention with a running softmax, written as one program for whole tiles.

The compiler gives the products to the cube core and half of each tile's rows to each vector core, and passes tiles
between them. Run it with `tilewright run flash_attention.py`.
"""

import tilelang
import tilelang.language as T
import torch

AUTOMATIC = {
    tilelang.PassConfigKey.TL_ASCEND_AUTO_CV_COMBINE: True,
    tilelang.PassConfigKey.TL_ASCEND_AUTO_CV_SYNC: True,
    tilelang.PassConfigKey.TL_ASCEND_AUTO_SYNC: True,
    tilelang.PassConfigKey.TL_ASCEND_MEMORY_PLANNING: True,
}


@tilelang.jit(out_idx=[3], pass_configs=AUTOMATIC)
def attention(heads, length, depth, tile=64):
    tensor = T.Tensor((heads, length, depth), "float16")
    tiles = length // tile

    @T.prim_func
    def kernel(Q: tensor, K: tensor, V: tensor, Out: tensor):
        with T.Kernel(heads * tiles, threads=2, is_npu=True) as block:
            head = block // tiles
            first_row = block % tiles * tile

            queries = T.alloc_L1((tile, depth), "float16")
            keys = T.alloc_L1((tile, depth), "float16")
            values = T.alloc_L1((tile, depth), "float16")
            weights = T.alloc_L1((tile, tile), "float16")
            raw_scores = T.alloc_L0C((tile, tile), "float32")
            raw_update = T.alloc_L0C((tile, depth), "float32")

            scores = T.alloc_ub((tile, tile), "float32")
            narrow_scores = T.alloc_ub((tile, tile), "float16")
            update = T.alloc_ub((tile, depth), "float32")
            result = T.alloc_ub((tile, depth), "float32")
            narrow_result = T.alloc_ub((tile, depth), "float16")
            peak = T.alloc_ub(tile, "float32")
            decay = T.alloc_ub(tile, "float32")
            total = T.alloc_ub(tile, "float32")

            T.copy(Q[head, first_row, 0], queries)
            T.tile.fill(peak, -T.infinity("float32"))
            T.tile.clear(total)
            T.tile.clear(result)
            for step in T.serial(tiles):
                T.copy(K[head, step * tile, 0], keys)
                T.gemm_v0(queries, keys, raw_scores, transpose_B=True, init=True)
                T.copy(raw_scores, scores)

                T.tile.mul(scores, scores, depth**-0.5)
                T.copy(peak, decay)
                T.reduce_max(scores, peak, clear=False)
                for i in T.Parallel(tile):
                    decay[i] = T.exp(decay[i] - peak[i])
                for i, j in T.Parallel(tile, tile):
                    scores[i, j] = T.exp(scores[i, j] - peak[i])
                T.tile.mul(total, total, decay)
                T.reduce_sum(scores, total, clear=False)
                T.copy(scores, narrow_scores)
                T.copy(narrow_scores, weights)

                T.copy(V[head, step * tile, 0], values)
                T.gemm_v0(weights, values, raw_update, init=True)
                T.copy(raw_update, update)
                for i, j in T.Parallel(tile, depth):
                    result[i, j] = result[i, j] * decay[i] + update[i, j]

            for i, j in T.Parallel(tile, depth):
                result[i, j] /= total[i]
            T.copy(result, narrow_result)
            T.copy(narrow_result, Out[head, first_row, 0])

    return kernel


if __name__ == "__main__":
    q, k, v = (torch.randn(4, 256, 128).half().npu() for _ in range(3))
    expected = torch.softmax(q.float() @ k.float().mT * 128**-0.5, dim=-1) @ v.float()
    torch.testing.assert_close(attention(4, 256, 128)(q, k, v).float(), expected, rtol=1e-2, atol=1e-2)
    print("attention matches torch")
