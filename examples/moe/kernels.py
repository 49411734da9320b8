"""The kernels of a mixture-of-experts layer whose experts are spread over the ranks.

No shape depends on the routing and nothing goes back to the host, so a whole step can be captured in a graph. A
signal carries the number of its step, and so never needs clearing.
"""

from dataclasses import dataclass

import tilelang
import tilelang.language as T

BLOCKS = 4
CORES = 2 * BLOCKS
RECORD = 8  # The least that the chip moves is 32 bytes.
AUTO_SYNC = {tilelang.PassConfigKey.TL_ASCEND_AUTO_SYNC: True}


@dataclass(frozen=True)
class Sizes:
    ranks: int
    experts: int  # On each rank.
    tokens: int  # On each rank.
    top_k: int
    hidden: int
    quantised: bool

    @property
    def lanes(self):
        """Each of a rank's experts has a lane from every rank, with room for all its tokens."""
        return self.experts * self.ranks

    @property
    def capacity(self):
        return self.ranks * self.tokens

    @property
    def wire_dtype(self):
        return "int8" if self.quantised else "bfloat16"


@T.macro
def await_step(signals, row, record, step):
    """Spins until the record in that row carries the step's number."""
    T.copy(signals[row, 0], record)
    T.barrier_all()
    while record[0] != step:
        T.copy(signals[row, 0], record)
        T.barrier_all()


@tilelang.jit(out_idx=[-3, -2, -1], pass_configs=AUTO_SYNC)
def dispatch(sizes, rank):
    """Sends each token to its experts, and packs what arrives for each of this rank's."""
    ranks, experts, tokens, top_k, hidden = sizes.ranks, sizes.experts, sizes.tokens, sizes.top_k, sizes.hidden
    lanes, capacity, wire = sizes.lanes, sizes.capacity, sizes.wire_dtype

    @T.prim_func
    def main(
        step: T.Tensor((1,), "int32"),
        x: T.Tensor((tokens, hidden), "bfloat16"),
        choices: T.Tensor((tokens * top_k,), "int32"),
        inbox: T.Tensor((lanes * tokens, hidden), wire),
        inbox_scales: T.Tensor((lanes, tokens), "float32"),
        inbox_slots: T.Tensor((lanes, tokens), "int32"),
        # A sender can be one step ahead of a rank that it sent nothing, so odd and even steps have their own rows.
        headers: T.Tensor((2 * lanes, RECORD), "int32"),
        grouped: T.Tensor((experts, capacity, hidden), "bfloat16"),
        origins: T.Tensor((experts, capacity), "int32"),
        counts: T.Tensor((experts, RECORD), "int32"),
    ):
        with T.Kernel(BLOCKS, is_npu=True) as (block, side):
            chosen = T.alloc_ub((tokens * top_k,), "int32")
            row = T.alloc_ub((1, hidden), "bfloat16")
            wide = T.alloc_ub((1, hidden), "float32")
            magnitudes = T.alloc_ub((1, hidden), "float32")
            half = T.alloc_ub((1, hidden), "float16")
            packed = T.alloc_ub((1, hidden), "int8")
            peak = T.alloc_ub((1,), "float32")
            scales = T.alloc_ub((tokens,), "float32")
            slots = T.alloc_ub((tokens,), "int32")
            returns = T.alloc_ub((capacity,), "int32")
            record = T.alloc_ub((RECORD,), "int32")
            filled = T.alloc_var("int32")
            with T.Scope("V"):
                now = step[0]
                first_header = now % 2 * lanes
                T.copy(choices, chosen)
                T.tile.fill(scales, 0.0)
                T.tile.fill(slots, 0)
                T.tile.fill(returns, 0)
                T.tile.fill(record, 0)
                for turn in T.serial(T.ceildiv(lanes, CORES)):
                    expert = turn * CORES + 2 * block + side
                    if expert < lanes:
                        owner = expert // experts
                        lane = expert % experts * ranks + rank
                        filled = 0
                        for slot in T.serial(tokens * top_k):
                            if chosen[slot] == expert:
                                T.copy(x[slot // top_k, 0], row)
                                place = (lane * tokens + filled) * hidden
                                if sizes.quantised:
                                    T.tile.cast(wide, row, "CAST_NONE", hidden)
                                    T.tile.abs(magnitudes, wide)
                                    T.reduce_max(magnitudes, peak, dim=-1)
                                    scale = T.max(peak[0], 1e-30) / 127.0
                                    scales[filled] = scale
                                    T.tile.mul(wide, wide, 1.0 / scale)
                                    T.tile.cast(half, wide, "CAST_RINT", hidden)
                                    T.tile.cast(packed, half, "CAST_RINT", hidden)
                                    T.shmem_ub_put_nbi(packed, inbox, hidden, owner, place)
                                else:
                                    T.shmem_ub_put_nbi(row, inbox, hidden, owner, place)
                                slots[filled] = slot
                                filled = filled + 1
                        if sizes.quantised:
                            T.shmem_ub_put_nbi(scales, inbox_scales, tokens, owner, lane * tokens)
                        T.shmem_ub_put_nbi(slots, inbox_slots, tokens, owner, lane * tokens)
                        record[0] = now
                        record[1] = filled
                        T.barrier_all()  # The header must follow the data.
                        T.shmem_ub_put_nbi(record, headers, RECORD, owner, (first_header + lane) * RECORD)

                for turn in T.serial(T.ceildiv(experts, CORES)):
                    expert = turn * CORES + 2 * block + side
                    if expert < experts:
                        filled = 0
                        for sender in T.serial(ranks):
                            lane = expert * ranks + sender
                            await_step(headers, first_header + lane, record, now)
                            if record[1] > 0:
                                T.copy(inbox_slots[lane, 0], slots)
                                if sizes.quantised:
                                    T.copy(inbox_scales[lane, 0], scales)
                            for arrival in T.serial(record[1]):
                                if sizes.quantised:
                                    T.copy(inbox[lane * tokens + arrival, 0], packed)
                                    T.tile.cast(half, packed, "CAST_NONE", hidden)
                                    T.tile.cast(wide, half, "CAST_NONE", hidden)
                                    T.tile.mul(wide, wide, scales[arrival])
                                    T.tile.cast(row, wide, "CAST_RINT", hidden)
                                else:
                                    T.copy(inbox[lane * tokens + arrival, 0], row)
                                T.copy(row, grouped[expert, filled, 0])
                                returns[filled] = sender * tokens * top_k + slots[arrival]
                                filled = filled + 1
                        record[0] = filled
                        T.copy(returns, origins[expert, 0])
                        T.copy(record, counts[expert, 0])

    return main


@tilelang.jit(out_idx=[-1], pass_configs=AUTO_SYNC)
def grouped_matmul(sizes, depth, width, relu, tile=64):
    """Multiplies the rows that each expert received by its weights."""
    experts, capacity = sizes.experts, sizes.capacity
    down, across = T.ceildiv(capacity, tile), T.ceildiv(width, tile)

    @T.prim_func
    def main(
        counts: T.Tensor((experts, RECORD), "int32"),
        rows: T.Tensor((experts, capacity, depth), "bfloat16"),
        weights: T.Tensor((experts, depth, width), "bfloat16"),
        products: T.Tensor((experts, capacity, width), "bfloat16"),
    ):
        with T.Kernel(experts * down * across, is_npu=True) as (block, _):
            expert = block // (down * across)
            top = block // across % down * tile
            column = block % across * tile
            left = T.alloc_L1((tile, tile), "bfloat16")
            right = T.alloc_L1((tile, tile), "bfloat16")
            total = T.alloc_L0C((tile, tile), "float32")
            with T.Scope("C"):
                height = T.min(counts[expert, 0] - top, tile)
                if height > 0:
                    for part in T.serial(T.ceildiv(depth, tile)):
                        T.copy(rows[expert, top : top + height, part * tile : (part + 1) * tile], left)
                        T.copy(weights[expert, part * tile, column], right)
                        T.gemm_v0(left, right, total, init=part == 0)
                    T.copy(total, products[expert, top, column], enable_relu=relu)

    return main


@tilelang.jit(out_idx=[-1], pass_configs=AUTO_SYNC)
def combine(sizes):
    """Returns each result to its token's rank, and there adds up a token's results by their gates."""
    experts, tokens, top_k, hidden, capacity = sizes.experts, sizes.tokens, sizes.top_k, sizes.hidden, sizes.capacity
    slots = tokens * top_k

    @T.prim_func
    def main(
        step: T.Tensor((1,), "int32"),
        results: T.Tensor((experts, capacity, hidden), "bfloat16"),
        origins: T.Tensor((experts, capacity), "int32"),
        counts: T.Tensor((experts, RECORD), "int32"),
        gates: T.Tensor((slots,), "float32"),
        returned: T.Tensor((slots, hidden), "bfloat16"),
        receipts: T.Tensor((slots, RECORD), "int32"),
        y: T.Tensor((tokens, hidden), "bfloat16"),
    ):
        with T.Kernel(BLOCKS, is_npu=True) as (block, side):
            row = T.alloc_ub((1, hidden), "bfloat16")
            wide = T.alloc_ub((1, hidden), "float32")
            total = T.alloc_ub((1, hidden), "float32")
            record = T.alloc_ub((RECORD,), "int32")
            with T.Scope("V"):
                core = 2 * block + side
                now = step[0]
                T.tile.fill(record, now)
                for expert in T.serial(experts):
                    for turn in T.serial((counts[expert, 0] + CORES - 1 - core) // CORES):
                        position = turn * CORES + core
                        origin = origins[expert, position]
                        T.copy(results[expert, position, 0], row)
                        T.shmem_ub_put_nbi(row, returned, hidden, origin // slots, origin % slots * hidden)
                        T.barrier_all()  # The receipt must follow the row.
                        T.shmem_ub_put_nbi(record, receipts, RECORD, origin // slots, origin % slots * RECORD)

                for turn in T.serial((tokens + CORES - 1 - core) // CORES):
                    token = turn * CORES + core
                    T.tile.fill(total, 0.0)
                    for choice in T.serial(top_k):
                        slot = token * top_k + choice
                        await_step(receipts, slot, record, now)
                        T.copy(returned[slot, 0], row)
                        T.tile.cast(wide, row, "CAST_NONE", hidden)
                        T.tile.axpy(total, wide, gates[slot])
                    T.tile.cast(row, total, "CAST_RINT", hidden)
                    T.copy(row, y[token, 0])

    return main
