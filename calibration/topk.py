"""The largest values of each row and their positions, by a full sort. Two rows load while two are sorted."""

import tilelang
import tilelang.language as T
from products import SLOTS, hand_over

GROUPS, ROWS_AT_ONCE = 24, 2


def topk(rows, columns, pitch, k, dtype, platform):
    """Takes the rows, of which the first `columns` count, and then the values and the positions, both in `dtype`."""
    share = rows // (2 * GROUPS)

    @T.prim_func
    def topk(
        X: T.Tensor((rows, pitch), dtype), Values: T.Tensor((rows, k), dtype), Positions: T.Tensor((rows, k), dtype)
    ):
        with T.Kernel(GROUPS, is_npu=True) as (group, lane), T.Scope("V"):
            given = T.alloc_ub((SLOTS, ROWS_AT_ONCE, columns), dtype)
            records = T.alloc_ub(2 * columns, dtype)
            values = T.alloc_ub((SLOTS, ROWS_AT_ONCE, k), dtype)
            positions = T.alloc_ub((SLOTS, ROWS_AT_ONCE, k), dtype)
            flags = {"v": {"mte2": range(SLOTS)}, "mte3": {"v": range(SLOTS)}}
            T.init_flag(flags)
            for step in T.serial(share // ROWS_AT_ONCE):
                slot, first = step % SLOTS, (2 * group + lane) * share + step * ROWS_AT_ONCE
                T.wait_flag("v", "mte2", slot)
                T.copy(X[first, 0], given[slot, :, :])
                hand_over("mte2", "v", slot)
                T.wait_flag("mte3", "v", slot)
                for row in T.serial(ROWS_AT_ONCE):
                    T.tile.sort(records, given[slot, row, :], columns)
                    T.pipe_barrier("v")
                    T.tile.gather_mask(values[slot, row, :], records, "P0101")
                    T.tile.gather_mask(positions[slot, row, :], records, "P1010")
                    T.pipe_barrier("v")
                T.set_flag("v", "mte2", slot)
                hand_over("v", "mte3", slot)
                T.copy(values[slot, :, :], Values[first, 0])
                T.copy(positions[slot, :, :], Positions[first, 0])
                T.set_flag("mte3", "v", slot)
            T.clear_flag(flags)

    return tilelang.compile(topk, platform=platform)
