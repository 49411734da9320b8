"""Softplus with two slots in UB, so that one row loads while the other is computed and stored.

Each slot has its own flags, which pass it from the load pipe to the vector pipe, to the store pipe and back.
Run it with `tilewright run double_buffer.py`.
"""

import tilelang
import tilelang.language as T
import torch

BLOCKS = 8
SLOTS = 2


@T.macro
def hand_over(source, target, slot):
    T.set_flag(source, target, slot)
    T.wait_flag(source, target, slot)


@tilelang.jit(out_idx=[1])
def softplus(rows, width):
    rows_per_core = T.ceildiv(rows, 2 * BLOCKS)

    @T.prim_func
    def kernel(X: T.Tensor((rows, width), "float32"), Y: T.Tensor((rows, width), "float32")):
        with T.Kernel(BLOCKS, is_npu=True) as (block, lane), T.Scope("V"):
            slots = T.alloc_ub((SLOTS, width), "float32")
            for slot in T.serial(SLOTS):
                T.set_flag("mte3", "mte2", slot)
            for step in T.serial(rows_per_core):
                row = (2 * block + lane) * rows_per_core + step
                slot = step % SLOTS
                T.wait_flag("mte3", "mte2", slot)
                T.copy(X[row, :], slots[slot, :])
                hand_over("mte2", "v", slot)
                T.tile.exp(slots[slot, :], slots[slot, :])
                T.pipe_barrier("v")
                T.tile.add(slots[slot, :], slots[slot, :], 1.0)
                T.pipe_barrier("v")
                T.tile.ln(slots[slot, :], slots[slot, :])
                hand_over("v", "mte3", slot)
                T.copy(slots[slot, :], Y[row, :])
                T.set_flag("mte3", "mte2", slot)
            for slot in T.serial(SLOTS):
                T.wait_flag("mte3", "mte2", slot)

    return kernel


if __name__ == "__main__":
    x = torch.randn(250, 1024).npu()
    torch.testing.assert_close(softplus(250, 1024)(x), torch.nn.functional.softplus(x))
    print("softplus matches torch")
