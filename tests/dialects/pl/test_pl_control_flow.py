import numpy as np
import pypto.language as pl
import pytest

CORE = pl.Level.CORE_GROUP


@pytest.mark.parametrize("count", [0, 1, 4])
def test_yielded_names_hold_the_result_even_after_no_iterations(count):
    @pl.jit
    def fibonacci(limit: pl.Tensor, out: pl.Out[pl.Tensor]):
        with pl.at(level=CORE):
            for _, (a, b) in pl.range(limit[0], init_values=(2, 3)):
                first, second = pl.yield_(b, a + b)
            out[0] = first
            out[1] = second

    out = np.zeros(2, np.int64)
    fibonacci(np.int32([count]), out)
    assert out.tolist() == [2, 3, 5, 8, 13, 21][count : count + 2]


def test_while_loops_and_yielding_branches():
    @pl.jit
    def collatz(start: pl.Tensor, out: pl.Out[pl.Tensor]):
        for n, steps in pl.while_(init_values=(start[0], 0)):
            pl.cond(n != 1)
            if n % 2 == 0:
                (following,) = pl.yield_(n // 2)
            else:
                following = pl.yield_(3 * n + 1)
            _, total = pl.yield_(following, steps + 1)
        out[0] = total

    out = np.zeros(1, np.int64)
    collatz(np.int64([27]), out)
    assert out[0] == 111


def test_a_name_set_on_some_iterations_is_first_read_after_the_loops():
    @pl.jit
    def last_positive(x: pl.Tensor, out: pl.Out[pl.Tensor]):
        found = -1
        for row in pl.range(2):
            for column in pl.range(3):
                if x[row, column] > 0:
                    found = 3 * row + column
        out[0] = found

    out = np.zeros(1, np.int32)
    for x, expected in [([[0, 5, 0], [7, 0, 0]], 3), ([[0, 0, 0]] * 2, -1)]:
        last_positive(np.int32(x), out)
        assert out[0] == expected


def test_scalar_division_truncates_and_literals_widen():
    @pl.jit
    def arithmetic(x: pl.Tensor, out: pl.Out[pl.Tensor]):
        n = x[0]
        out[0] = n // 2
        out[1] = n % 2
        out[2] = n * 1_000_000_000
        out[3] = pl.max(n, -3) + min(n, 0)

    out = np.zeros(4, np.int64)
    arithmetic(np.int32([-7]), out)
    assert out.tolist() == [-3, -1, -7_000_000_000, -10]


@pytest.mark.parametrize("loop", [pl.range, pl.unroll, lambda *bounds: pl.pipeline(*bounds, stage=2)])
def test_a_placeholder_is_replaced_on_the_first_iteration(normal, loop):
    @pl.jit
    def product(a: pl.Tensor, b: pl.Tensor, out: pl.Out[pl.Tensor]):
        with pl.at(level=CORE):
            acc = pl.create_tensor([8, 16], dtype=pl.FP32)
            for k in loop(0, 48, 16):
                left, right = a[:, k : k + 16], b[k : k + 16, :]
                acc = pl.matmul(left, right) if k == 0 else pl.matmul_acc(acc, left, right)
        with pl.at(level=CORE):
            out[:] = acc

    a, b, out = normal(8, 48), normal(48, 16), np.zeros((8, 16), np.float32)
    product(a, b, out)
    np.testing.assert_allclose(out, a @ b, atol=1e-5)


def test_blocks_add_atomically(normal):
    @pl.jit
    def total(x: pl.Tensor, out: pl.InOut[pl.Tensor]):
        for block in pl.spmd(pl.tensor.dim(x, 0)):
            out = pl.assemble(out, x[block : block + 1, :], [0, 0], atomic=pl.AtomicType.Add)
        return out

    x, out = normal(50, 8).round(), np.zeros((1, 8), np.float32)
    total(x, out)
    np.testing.assert_array_equal(out[0], x.sum(0))


def test_syncall_lets_blocks_read_each_other():
    @pl.jit
    def rotate(out: pl.Out[pl.Tensor]):
        shared = pl.create_tensor([24], pl.INT32)
        with pl.spmd(pl.system.available_cluster_count(), sync_start=True):
            me = pl.get_block_idx()
            shared[me] = me
            pl.system.syncall()
            out[me] = shared[(me + 1) % pl.get_block_num()]

    out = np.zeros(24, np.int32)
    rotate(out)
    assert out.tolist() == [*range(1, 24), 0]


@pl.jit.incore
def fill_own_row(value: pl.Scalar[pl.FP32], out: pl.Out[pl.Tensor]):
    return pl.store(pl.tile.full([1, 8], pl.FP32, value), [pl.get_block_idx(), 0], out)


def test_a_slice_passed_to_a_launched_kernel_is_a_view():
    @pl.jit
    def launch(gate: pl.Tensor, out: pl.Out[pl.Tensor]):
        previous = None
        done = pl.array.create(3, pl.TASK_ID)
        for i in pl.range(3):
            with pl.spmd(2, deps=[previous], predicate=gate[i] > 0) as task:
                fill_own_row(i + 1, out[2 * i : 2 * i + 2])
            previous = done[i] = task
        joined = pl.system.task_dummy(deps=[done])
        pl.spmd_submit(fill_own_row, 9, out[6:], core_num=1, deps=[joined])

    out = np.zeros((7, 8), np.float32)
    launch(np.int32([1, 0, 1]), out)
    assert out[:, 0].tolist() == [1, 1, 0, 0, 3, 3, 9]


def test_a_jit_function_may_name_its_callee_as_a_method():
    @pl.jit
    def launch(out: pl.Out[pl.Tensor]):
        pl.spmd_submit(self.fill_own_row, 9, out, core_num=2)  # noqa: F821

    @pl.jit
    def misspelt(out: pl.Out[pl.Tensor]):
        pl.spmd_submit(self.CORE, 9, out, core_num=2)  # noqa: F821

    out = np.zeros((3, 8), np.float32)
    launch(out)
    assert out[:, 0].tolist() == [9, 9, 0]
    with pytest.raises(AttributeError, match="`CORE` is not an attribute of `self`"):
        misspelt(out)


@pytest.mark.parametrize("mode", [pl.SplitMode.UP_DOWN, pl.SplitMode.LEFT_RIGHT])
def test_lanes_shard_and_gather(normal, mode):
    @pl.jit
    def mixed(a: pl.Tensor, out: pl.Out[pl.Tensor]):
        with pl.at(level=CORE):
            square = pl.matmul(a, a)
            for lane in pl.split_aiv(2, mode=mode):
                joined = pl.aic_gather(pl.add(pl.aiv_shard(square), lane))
            out[:] = pl.matmul(joined, a)

    a, out = normal(4, 4), np.zeros((4, 4), np.float32)
    lanes = np.float32([[0, 0, 1, 1]])
    mixed(a, out)
    np.testing.assert_allclose(out, (a @ a + (lanes.T if mode is pl.SplitMode.UP_DOWN else lanes)) @ a, atol=1e-5)


@pytest.mark.parametrize(("mode", "times"), [(pl.SplitMode.UP_DOWN, 1), (pl.SplitMode.NONE, 2)])
def test_a_full_width_body_is_halved_unless_the_mode_is_none(mode, times):
    @pl.jit
    def increment(x: pl.InOut[pl.Tensor]):
        for _ in pl.split_aiv(2, mode=mode):
            x[:] = pl.add(x, 1.0)

    x = np.zeros((4, 8), np.float32)
    increment(x)
    assert (x == times).all()


def test_print_shows_values_as_the_kernel_runs(capsys):
    @pl.jit
    def show(x: pl.Tensor):
        pl.static_print("compiling", x)
        with pl.at(level=CORE):
            for i in pl.range(2):
                print("100% of row", i, x[i])

    show(np.int32([[11, 12], [21, 22]]))
    first, rest = capsys.readouterr().out.split("\n", 1)
    assert first == "compiling pl.Tensor[[2, 2], pl.INT32]"
    assert rest.index("100% of row 0") < rest.index("12") < rest.index("100% of row 1") < rest.index("22")
