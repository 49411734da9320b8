"""Names, scalars, control flow and synchronisation."""

import math

import numpy as np
import pytest
import tilelang
import tilelang.language as T
from numpy.testing import assert_allclose, assert_array_equal

from tilewright import KernelError

FUNCTIONS = {name: getattr(np, name) for name in ("abs", "exp", "exp2", "log", "log2", "log10", "log1p", "sqrt")}
FUNCTIONS |= {name: getattr(np, name) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "floor", "ceil")}
FUNCTIONS |= {name: getattr(np, name) for name in ("trunc", "isnan", "isinf", "isfinite")}
FUNCTIONS |= {
    "rsqrt": lambda x: x**-0.5,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "erf": np.vectorize(math.erf),
    "exp10": lambda x: 10**x,
    "round": lambda x: np.floor(x + 0.5),
    "nearbyint": np.rint,
}


def run(function, *arrays, **options):
    tilelang.compile(function, **options)(*arrays)
    return arrays[0]


def ints(*shape):
    return np.zeros(shape, np.int32)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_scalar_functions(name):
    @T.prim_func
    def main(A: T.Tensor(16)):
        with T.Kernel(1, is_npu=True), T.Scope("C"):
            for i in T.Parallel(16):
                A[i] = getattr(T, name)(A[i])

    x = np.arange(1, 17, dtype=np.float32) / 4
    assert_allclose(run(main, x.copy()), FUNCTIONS[name](x), rtol=1e-5)


def test_scalar_arithmetic_is_that_of_c():
    @T.prim_func
    def main(A: T.Tensor(12, "int32"), x: T.int32, y: T.float32):
        with T.Kernel(1, is_npu=True), T.Scope("C"):
            results = [x // 2, x % 2, -7 // 2, T.truncdiv(-7, 2), T.cast(y, "int32"), T.reinterpret("int32", y)]
            results += [T.clamp(x, -3, 3), T.popcount(x), T.clz(-x), T.max_value("int8"), T.ceildiv(-x, 2)]
            results += [T.Select(T.And(x < 0, T.Or(y > 5, T.Not(y > 3))), 1, 2)]
            for position, result in enumerate(results):
                A[position] = result

    bits = np.float32(2.75).view(np.int32)
    assert run(main, ints(12), -7, 2.75).tolist() == [-3, -1, -4, -3, 2, bits, -3, 30, 29, 127, 4, 1]


def test_constants_outside_kernels():
    assert (T.min(T.ceildiv(10, 4), 8) * 2).value == 6
    assert tilelang.DataType("float").bits == 32
    assert tilelang.tvm.tir.max(2, 3) == 3
    assert (tilelang.cdiv(9, 4), tilelang.math.next_power_of_2(9)) == (3, 16)


def test_a_binding_ends_with_its_block_and_a_variable_does_not():
    @T.prim_func
    def main(A: T.Tensor(8, "int32")):
        with T.Kernel(1, is_npu=True), T.Scope("C"):
            base, total = 10, T.alloc_var("int32", init=1)
            for i in T.serial(3):
                base = base + i
                A[i] = base
                total += base
            before, copied = A[0], total
            A[0] = 0
            while total < 100:
                total = total * 2
            A[3], A[4], A[5], A[6] = base, before, copied, total

    assert run(main, ints(8)).tolist() == [0, 11, 12, 10, 10, 34, 136, 0]


def test_branches_and_loop_exits():
    @T.prim_func
    def main(A: T.Tensor((2, 8), "int32")):
        with T.Kernel(1, is_npu=True), T.Scope("C"):
            for i in T.serial(1, 8, 2):
                with T.If(i > 3):
                    with T.Then():
                        A[0, i] = 1
                    with T.Else():
                        A[0, i] = 2
            for i in T.unroll(8):
                if i == 1:
                    continue
                if i == 4:
                    T.loop_break()
                A[1, i] = 3

    assert run(main, ints(2, 8)).tolist() == [[0, 2, 0, 2, 0, 1, 0, 1], [3, 0, 3, 3, 0, 0, 0, 0]]


def test_if_then_else_guards_the_value_that_it_does_not_choose(on_vector_core):
    @T.macro
    def shift(out, x):
        for i in T.serial(8):
            out[i] = T.if_then_else(i > 0, x[i - 1] + 1, -1)

    result, _ = on_vector_core(shift, ints(8), np.arange(8, dtype=np.int32))
    assert result.tolist() == [-1, *range(1, 8)]


def test_parallel_loops_broadcast_and_stay_inside_tensors(rng):
    @T.prim_func
    def main(B: T.Tensor((6, 12)), A: T.Tensor((6, 12)), V: T.Tensor(16)):
        with T.Kernel(1, is_npu=True) as (_, vid), T.Scope("V"):
            tile, v = T.alloc_ub((4, 16), "float32"), T.alloc_ub(16, "float32")
            T.copy(V, v)
            for i, j in T.Parallel(4, 16):
                tile[i, j] = A[vid * 4 + i, j] * v[j] + v[i]
            for i, j in T.Parallel(4, 16):
                B[vid * 4 + i, j] = T.max(tile[i, j], 0.5)

    a, v = rng.random((6, 12), np.float32), rng.random(16, np.float32)
    assert_array_equal(run(main, np.zeros_like(a), a, v), np.maximum(a * v[:12] + v[np.arange(6) % 4, None], 0.5))


def test_persistent_deals_out_every_point_once():
    @T.prim_func
    def main(A: T.Tensor((3, 4), "int32")):
        with T.Kernel(5, is_npu=True) as (cid, _), T.Scope("C"):
            for row, column in T.Persistent([3, 4], 5, cid, group_size=2):
                A[row, column] += cid + 1

    tasks = np.array([[0, 1, 6, 7], [2, 3, 8, 9], [4, 5, 10, 11]])
    assert_array_equal(run(main, ints(3, 4)), tasks % 5 + 1)


@pytest.mark.parametrize(("direction", "tiles"), [(0, [0, 3, 1, 4, 2, 5, 8, 7, 6]), (1, [0, 1, 3, 4, 6, 7, 8, 5, 2])])
def test_swizzle_walks_bands_back_and_forth_and_wraps(direction, tiles):
    @T.prim_func
    def main(A: T.Tensor(10, "int32")):
        with T.Kernel(10, is_npu=True) as (cid, _), T.Scope("C"):
            A[cid] = T.use_swizzle(cid, 48, 48, 16, 16, 16, off=2, dir=direction)

    assert run(main, ints(10)).tolist() == [*tiles, 0]


def test_cores_take_turns_through_cross_flags_whatever_the_order_of_scopes():
    @T.prim_func
    def main(A: T.Tensor(2, "int32")):
        with T.Kernel(1, is_npu=True) as (_, vid):
            with T.Scope("V"):
                T.init_flag({"MTE3": {"MTE2": [0, 1]}})
                for _ in T.serial(3):
                    T.wait_cross_flag(0)
                    A[vid] += vid + 1
                    T.set_cross_flag("MTE3", 1)
                T.clear_flag({"MTE3": {"MTE2": [0, 1]}})
            with T.Scope("C"):
                for _ in T.serial(3):
                    A[0], A[1] = A[0] * 10, A[1] * 10
                    T.pipe_barrier("fix")
                    T.set_cross_flag("FIX", 0)
                    T.wait_cross_flag(1)

    assert run(main, ints(2)).tolist() == [111, 222]


def test_sync_all_joins_the_blocks():
    @T.prim_func
    def main(A: T.Tensor((2, 6), "int32")):
        with T.Kernel(3, is_npu=True) as (cid, vid):
            with T.Scope("V"):
                A[0, 2 * cid + vid] = 2 * cid + vid
            T.barrier_all()
            T.sync_all()
            with T.Scope("V"):
                A[1, 2 * cid + vid] = A[0, 5 - 2 * cid - vid]

    assert run(main, ints(2, 6))[1].tolist() == [5, 4, 3, 2, 1, 0]


def test_a_wait_that_nothing_satisfies_names_each_core_its_line_and_the_flag():
    @T.prim_func
    def main(A: T.Tensor(1, "int32")):
        with T.Kernel(1, is_npu=True):
            with T.Scope("C"):
                T.wait_cross_flag(5)
            with T.Scope("V"):
                T.wait_flag("mte2", "v", 3)

    with pytest.raises(KernelError) as caught:
        run(main, ints(1))
    for part in ("cube", "vector", "flag 5", "T.wait_cross_flag(5)", 'T.wait_flag("mte2", "v", 3)'):
        assert part in str(caught.value)


def test_printing(capsys):
    @T.prim_func
    def main(A: T.Tensor(4, "int32")):
        with T.Kernel(1, is_npu=True) as (cid, _), T.Scope("C"):
            T.printf("%s %d%% of %p is %.1f\n", "50%", cid + 7, A, 2.5)
            T.dump_tensor(A, 111, 4, (2, 2))

    run(main, np.int32([11, 22, 33, 44]))
    first, heading, *values = capsys.readouterr().out.splitlines()
    assert first == "50% 7% of &A is 2.5"
    assert heading == "DumpTensor: desc=111, name=A, data_type=int32, dump_size=4"
    assert ["11" in values[0], "22" in values[0], "44" in values[1]] == [True] * 3


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda a, b: T.copy(a, b), "16x64 and 16x32"),
        (lambda a, b: T.copy(a[0, 0], b[0, 0]), "both sides are single elements"),
        (lambda a, b: a[0], "2 dimensions, but is given 1"),
        (lambda a, b: T.tile.exp(a, a), "`A` is a tensor"),
        (lambda a, b: T.tile.clear(T.alloc_L1(16, "float16")), "is in L1"),
        (lambda a, b: T.copy(a[0, 0], T.alloc_ub(8, "float16")), "copy gives f32, but its destination holds f16"),
        (lambda a, b: T.tile.atomic_add(b, b), "dst scope must be global"),
        (lambda a, b: T.gemm_v0(b, b, b), "16x32"),
        (lambda a, b: T.alloc_ub(8, "float23"), "did you mean `float32`"),
        (lambda a, b: T.set_flag("mte4", "v", 0), "mte4"),
        (lambda a, b: T.alloc_local(1, "int32"), "T.alloc_var"),
        (lambda a, b: T.gemm(b, b, b), "T.gemm_v0"),
        (lambda a, b: tilelang.tvm.tir.Schedule(), "`tvm.tir.Schedule` is not implemented"),
        (lambda a, b: T.printf("%d %d", 1), "2 conversions, but 1 values"),
    ],
)
def test_mistakes_are_reported_at_the_line_of_the_kernel(mistake, message):
    with pytest.raises(KernelError, match=message) as caught:

        @T.prim_func
        def main(A: T.Tensor((16, 64))):
            with T.Kernel(1, is_npu=True):
                tile = T.alloc_ub((16, 32), "float32")
                mistake(A, tile)

    assert "| " + " " * 16 + "mistake(A, tile)" in str(caught.value)


def test_a_conditional_chooses_between_elements_of_one_buffer_or_between_sizes():
    size = T.symbolic("size")

    @T.macro(hygienic=False)
    def choose(i):
        A[i] = B[1] if i == 0 else B[2]  # noqa: F821

    @T.prim_func
    def main(A: T.Tensor(4, "int32"), B: T.Tensor(size, "int32")):
        with T.Kernel(1, is_npu=True), T.Scope("C"):
            for i in T.serial(2):
                choose(i)
                A[2 + i] = T.if_then_else(i == 0, size, size // 2)

    assert run(main, ints(4), np.int32([5, 6, 7])).tolist() == [6, 7, 3, 1]
