"""A half-precision matrix product, one output tile to each block.

Run it with `tilewright run gemm.py`.
"""

import tilelang
import tilelang.language as T
import torch


@tilelang.jit(out_idx=[-1])
def matmul(M, N, K, tile_m=128, tile_n=256, tile_k=64):
    tiles_across = T.ceildiv(N, tile_n)

    @T.prim_func
    def kernel(A: T.Tensor((M, K), "float16"), B: T.Tensor((K, N), "float16"), C: T.Tensor((M, N), "float16")):
        with T.Kernel(T.ceildiv(M, tile_m) * tiles_across, is_npu=True) as (block, _):
            row = block // tiles_across * tile_m
            column = block % tiles_across * tile_n
            left = T.alloc_L1((tile_m, tile_k), "float16")
            right = T.alloc_L1((tile_k, tile_n), "float16")
            total = T.alloc_L0C((tile_m, tile_n), "float32")
            with T.Scope("C"):
                for step in T.serial(T.ceildiv(K, tile_k)):
                    # A tile that hangs over the edge is padded with zeros.
                    T.copy(A[row, step * tile_k], left)
                    T.copy(B[step * tile_k, column], right)
                    T.gemm_v0(left, right, total, init=step == 0)
                T.copy(total, C[row, column])

    return kernel


if __name__ == "__main__":
    a = torch.randn(500, 300).half().npu()
    b = torch.randn(300, 700).half().npu()
    torch.testing.assert_close(matmul(500, 700, 300)(a, b), a @ b, rtol=1e-2, atol=1e-2)
    print("gemm matches torch")
