"""The names of TileLang that shape a kernel: buffers, loops, products, flags and transfers."""

import contextlib
import functools
import io

import numpy as np
import tilelang
import tilelang.language as T

from catalogue.cases import TILELANG, assert_close, normal
from catalogue.tilelang_tile import AUTOMATIC, launch

Key = tilelang.PassConfigKey
SPLIT = AUTOMATIC | {Key.TL_ASCEND_AUTO_CV_COMBINE: True, Key.TL_ASCEND_MEMORY_PLANNING: True}
X, A = normal(16, 64), normal(32, 32, dtype=np.float16)
SQUARED = np.float32(A) @ np.float32(A)
Rows, Halves, Sums = T.Tensor((16, 64)), T.Tensor((32, 32), "float16"), T.Buffer((32, 32))


def kernel(names, x, expected, passes=AUTOMATIC):
    """Makes a case of a function that takes `x` and then the output, which starts as zeros."""

    def case(body):
        out = np.zeros_like(expected, np.float32)
        tilelang.compile(T.prim_func(body), target="pto", pass_configs=passes)(x, out)
        assert_close(out, expected)

    return lambda body: TILELANG.add(names, functools.partial(case, body))


@T.macro
def add_to_row(x, out, row, amount):
    buffer = T.alloc_ub((1, 64), "float32")
    T.copy(x[row, 0], buffer)
    T.tile.add(buffer, buffer, amount)
    T.copy(buffer, out[row, 0])


NUMBERED = X + np.arange(16)[:, None]

TILELANG.family = "Kernels and loops"


@kernel("T.prim_func T.Kernel T.Scope T.Tensor T.macro T.alloc_ub T.copy T.get_block_binding", X, NUMBERED)
def _(x: Rows, out: Rows):
    with T.Kernel(8, is_npu=True) as (cid, vid), T.Scope("V"):
        add_to_row(x, out, 2 * cid + vid, 2 * T.get_block_binding() + vid)


for name, size in {"dyn": T.dyn["rows"], "dynamic": T.dynamic("rows"), "symbolic": T.symbolic("rows")}.items():

    @kernel(f"T.{name}", X, X + 16)
    def _(x: T.Tensor((size, 64)), out: T.Tensor((size, 64))):
        with T.Kernel(x.shape[0] // 2, is_npu=True) as (cid, vid), T.Scope("V"):
            add_to_row(x, out, 2 * cid + vid, x.shape[0])


@kernel("T.ptr T.make_tensor", X, X + 1)
def _(address: T.ptr, out: Rows):
    x = T.make_tensor(address, (16, 64), "float32")
    with T.Kernel(8, is_npu=True) as (cid, vid), T.Scope("V"):
        add_to_row(x, out, 2 * cid + vid, 1.0)


def looping(name, loop):
    @kernel(f"T.{name}", X, NUMBERED)
    def _(x: Rows, out: Rows):
        with T.Kernel(1, is_npu=True) as (_, vid), T.Scope("V"):
            for step in loop():
                add_to_row(x, out, 8 * vid + step, 8 * vid + step)


looping("serial", lambda: T.serial(8))
looping("unroll", lambda: T.unroll(8))
looping("grid", lambda: T.grid(8))
looping("Pipelined", lambda: T.Pipelined(8, num_stages=2))


@T.macro
def squares(out, x):
    for i, j in T.Parallel(16, 64):
        out[i, j] = x[i, j] * x[i, j]


TILELANG.add("T.Parallel", functools.partial(launch, squares, [X], X * X))


@kernel("T.Persistent", X, NUMBERED)
def _(x: Rows, out: Rows):
    with T.Kernel(3, is_npu=True) as (cid, vid), T.Scope("V"):
        for i, j in T.Persistent([2, 4], 3, cid):
            add_to_row(x, out, 8 * i + 2 * j + vid, 8 * i + 2 * j + vid)


@kernel("T.use_swizzle", X, X + np.repeat([0, 2, 1, 3, 5, 7, 4, 6], 2)[:, None])
def _(x: Rows, out: Rows):
    with T.Kernel(8, is_npu=True) as (cid, vid), T.Scope("V"):
        add_to_row(x, out, 2 * cid + vid, T.use_swizzle(cid, 64, 32, 16, 16, 16, off=2))


@kernel("T.alloc_var T.loop_break", X, X + 15)
def _(x: Rows, out: Rows):
    with T.Kernel(8, is_npu=True) as (cid, vid), T.Scope("V"):
        total = T.alloc_var("int32", init=0)
        for i in T.serial(100):
            total += i
            if total > 12:
                T.loop_break()
        add_to_row(x, out, 2 * cid + vid, total)


@kernel("T.tile.atomic_add", X, X[:8] + X[8:])
def _(x: Rows, out: T.Tensor((8, 64))):
    with T.Kernel(1, is_npu=True) as (_, vid), T.Scope("V"):
        half = T.alloc_ub((8, 64), "float32")
        T.copy(x[8 * vid, 0], half)
        T.tile.atomic_add(out[0, 0], half)


@kernel("T.annotate_address", X, X + 1)
def _(x: Rows, out: Rows):
    with T.Kernel(1, is_npu=True) as (_, vid), T.Scope("V"):
        first, alias = T.alloc_ub((8, 64), "float32"), T.alloc_ub((8, 64), "float32")
        T.annotate_address({first: 4096, alias: 4096})
        T.copy(x[8 * vid, 0], first)
        T.barrier_all()
        T.tile.add(alias, alias, 1.0)
        T.copy(alias, out[8 * vid, 0])


TILELANG.family = "Matrix products"


@kernel("T.gemm_v0 T.alloc_shared T.alloc_fragment T.Buffer", A, SQUARED, SPLIT)
def _(a: Halves, out: Sums):
    with T.Kernel(1, is_npu=True):
        tile, sums = T.alloc_shared((32, 32), "float16"), T.alloc_fragment((32, 32), "float32")
        T.copy(a, tile)
        T.gemm_v0(tile, tile, sums, init=True)
        T.copy(sums, out)


@kernel("T.mma T.alloc_L1 T.alloc_L0A T.alloc_L0B T.alloc_L0C T.annotate_layout", A, SQUARED)
def _(a: Halves, out: Sums):
    with T.Kernel(1, is_npu=True), T.Scope("C"):
        tile, sums = T.alloc_L1((32, 32), "float16"), T.alloc_L0C((32, 32), "float32")
        left, right = T.alloc_L0A((32, 32), "float16"), T.alloc_L0B((32, 32), "float16")
        T.annotate_layout({tile: tilelang.intrinsics.make_zn_layout(tile)})
        T.copy(a, tile)
        T.copy(tile, left)
        T.copy(tile, right)
        T.mma(left, right, sums, init=True)
        T.copy(sums, out)


TILELANG.family = "Synchronisation"


@kernel("T.set_flag T.wait_flag T.init_flag T.clear_flag T.pipe_barrier T.barrier_all", X, 2 * np.abs(X), {})
def _(x: Rows, out: Rows):
    with T.Kernel(1, is_npu=True) as (_, vid), T.Scope("V"):
        half = T.alloc_ub((8, 64), "float32")
        T.copy(x[8 * vid, 0], half)
        T.set_flag("mte2", "v", 0)
        T.wait_flag("mte2", "v", 0)
        T.tile.abs(half, half)
        T.pipe_barrier("v")
        T.tile.add(half, half, half)
        T.init_flag({"v": {"mte3": [1]}})
        T.clear_flag({"v": {"mte3": [1]}})
        T.copy(half, out[8 * vid, 0])
        T.barrier_all()


@kernel("T.set_cross_flag T.wait_cross_flag", A, SQUARED + 1)
def _(a: Halves, out: Sums):
    with T.Kernel(1, is_npu=True) as (_, vid):
        tile, sums = T.alloc_L1((32, 32), "float16"), T.alloc_L0C((32, 32), "float32")
        half = T.alloc_ub((16, 32), "float32")
        with T.Scope("C"):
            T.copy(a, tile)
            T.gemm_v0(tile, tile, sums, init=True)
            T.copy(sums, out)
            T.set_cross_flag("FIX", 0)
        with T.Scope("V"):
            T.wait_cross_flag(0)
            T.copy(out[16 * vid, 0], half)
            T.tile.add(half, half, 1.0)
            T.copy(half, out[16 * vid, 0])


@kernel("T.sync_all", X, np.vstack([X[:8] + 1, X[7::-1] + 1]))
def _(x: Rows, out: Rows):
    with T.Kernel(4, is_npu=True) as (cid, vid), T.Scope("V"):
        row, theirs = 2 * cid + vid, T.alloc_ub((1, 64), "float32")
        add_to_row(x, out, row, 1.0)
        T.barrier_all()
        T.sync_all()
        T.copy(out[7 - row, 0], theirs)
        T.copy(theirs, out[8 + row, 0])


TILELANG.family = "Printing"


def printing(body, text):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        launch(body, [], np.arange(8, dtype=np.int32), initial=np.arange(8, dtype=np.int32))
    assert text in printed.getvalue()


TILELANG.add("T.printf", functools.partial(printing, lambda x: T.printf("%s is %d\n", "it", x[5]), "it is 5\n"))
TILELANG.add("T.dump_tensor", functools.partial(printing, lambda x: T.dump_tensor(x, 11, 3), "[0, 1, 2]"))

TILELANG.family = "Symmetric memory"


def with_itself_as_peer(transfer):
    import shmem
    import torch

    @T.prim_func
    def main(x: T.Tensor(64), out: T.Tensor(64)):
        with T.Kernel(1, is_npu=True) as (_, vid), T.Scope("V"):
            if vid == 0:
                transfer(x, out, T.alloc_ub(64, "float32"))

    shmem.aclshmem_init(shmem.InitAttr(0, 1, 1 << 20, "a world of one rank"))
    try:
        x, out = (shmem.aclshmem_create_tensor([64], dtype=torch.float32, device_id=0) for _ in range(2))
        tilelang.compile(main, pass_configs=AUTOMATIC)(x.copy_(torch.from_numpy(X[0])), out)
        assert_close(out.cpu().numpy(), X[0])
    finally:
        shmem.aclshmem_finialize()


TRANSFERS = {
    "put": lambda x, out, _: T.shmem_put_nbi(out, x, 64, 0),
    "get": lambda x, out, _: T.shmem_get_nbi(out, x, 64, 0),
    "ub_put": lambda x, out, buffer: (T.copy(x, buffer), T.shmem_ub_put_nbi(buffer, out, 64, 0)),
    "ub_get": lambda x, out, buffer: (T.shmem_ub_get_nbi(buffer, x, 64, 0), T.copy(buffer, out)),
}
for name, transfer in TRANSFERS.items():
    TILELANG.add(f"T.shmem_{name}_nbi", functools.partial(with_itself_as_peer, transfer))

TILELANG.gap("T.annotate_padding", "`pad_value` of `T.copy` does the same")(lambda: T.annotate_padding({}))
TILELANG.gap("T.import_source", "It adds hand-written C++")(lambda: T.import_source(""))
TILELANG.gap("T.call_extern", "It calls hand-written C++")(lambda: T.call_extern("handle", "f"))
