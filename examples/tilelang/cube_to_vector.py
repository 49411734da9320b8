"""relu(A @ B), with every flag written by hand. The cube core passes each product to the vector cores in a workspace.

Run it with `tilewright check cube_to_vector.py`, and then again with any one flag removed.
"""

import tilelang
import tilelang.language as T
import torch

TILE = 32
FULL, EMPTY = 0, 1


@tilelang.jit(out_idx=[2], workspace_idx=[3])
def rectified_product(tiles):
    @T.prim_func
    def kernel(
        A: T.Tensor((tiles * TILE, TILE), "float16"),
        B: T.Tensor((TILE, TILE), "float16"),
        C: T.Tensor((tiles * TILE, TILE), "float32"),
        workspace: T.Tensor((TILE, TILE), "float32"),
    ):
        with T.Kernel(1, is_npu=True) as (_, lane):
            with T.Scope("C"):
                left = T.alloc_L1((TILE, TILE), "float16")
                right = T.alloc_L1((TILE, TILE), "float16")
                product = T.alloc_L0C((TILE, TILE), "float32")
                T.copy(B, right)
                for step in T.serial(tiles):
                    T.copy(A[step * TILE, 0], left)
                    T.gemm_v0(left, right, product, init=True)
                    T.wait_cross_flag(EMPTY)
                    T.copy(product, workspace)
                    T.set_cross_flag("fix", FULL)
                T.wait_cross_flag(EMPTY)
            with T.Scope("V"):
                half = T.alloc_ub((TILE // 2, TILE), "float32")
                T.set_cross_flag("mte2", EMPTY)
                for step in T.serial(tiles):
                    T.wait_cross_flag(FULL)
                    T.copy(workspace[lane * TILE // 2, 0], half)
                    T.set_cross_flag("mte2", EMPTY)
                    T.set_flag("mte2", "v", 0)
                    T.wait_flag("mte2", "v", 0)
                    T.tile.relu(half, half)
                    T.set_flag("v", "mte3", 0)
                    T.wait_flag("v", "mte3", 0)
                    T.copy(half, C[step * TILE + lane * TILE // 2, 0])
                    T.barrier_all()

    return kernel


if __name__ == "__main__":
    a = torch.randn(4 * TILE, TILE).half().npu()
    b = torch.randn(TILE, TILE).half().npu()
    torch.testing.assert_close(rectified_product(4)(a, b), torch.relu(a.float() @ b.float()), rtol=1e-3, atol=1e-3)
    print("the rectified product matches torch")
