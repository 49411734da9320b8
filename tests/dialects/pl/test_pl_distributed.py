import pypto.language as pl
import pypto.language.distributed as pld
import pytest
import torch
from pypto import ir
from pypto.ir.distributed_compiled_program import DistributedCompiledProgram, DistributedConfig
from pypto.runtime import DistributedWorker, RunConfig

from tilewright import KernelError

WIDTH = 16
ADD, GE = pld.NotifyOp.AtomicAdd, pld.WaitCmp.Ge


def chips(count):
    return RunConfig(distributed_config=DistributedConfig(list(range(4, 4 + count))))


def values(*shape):
    return torch.randint(-9, 10, shape, generator=torch.Generator().manual_seed(0)).float()


def on_every_rank(body, x):
    """Runs `body(mine, data, signal, me, n)` on a core of each rank, and gives what each rank's `data` then holds."""
    ranks, rows, _ = x.shape

    @pl.jit
    def chip(mine: pl.Tensor, out: pl.Out[pl.Tensor], data: pld.DistributedTensor, signal: pld.DistributedTensor):
        with pl.at(level=pl.Level.CORE_GROUP):
            context = pld.get_comm_ctx(data)
            inner(mine, data, signal, pld.rank(context), pld.nranks(context))
            out[:] = data[:]

    @pl.jit.host
    def host(x: pl.Tensor, y: pl.Out[pl.Tensor]):
        data = pld.alloc_window_buffer([rows, WIDTH], dtype=pl.FP32)
        signal = pld.alloc_window_buffer(pld.world_size() * pl.INT32.get_byte())
        for r in pl.range(pld.world_size()):
            windows = pld.window(data, [rows, WIDTH], dtype=pl.FP32), pld.window(signal, [ranks, 1], dtype=pl.INT32)
            chip(x[r], y[r], *windows, device=r)

    inner = pl.jit.inline(body)
    y = torch.full_like(x, torch.nan)
    host(x, y, config=chips(ranks))
    return y


def put_whole(mine, data, signal, me, n):
    pld.tensor.put(data, (me + 1) % n, mine, chunk_rows=1, chunk_cols=8, pipeline=True)
    pld.system.notify(signal, (me + 1) % n, [0, 0], 7, op=pld.NotifyOp.Set)
    pld.system.wait(signal, [0, 0], 7, cmp=pld.WaitCmp.Eq)


def put_rows(mine, data, signal, me, n):
    for peer in pl.range(n):
        pld.tensor.put(data, peer, mine, [me, 0], [peer, 0], [1, WIDTH])
        pld.system.notify(signal, peer, [0, 0], 1, op=ADD)
    pld.system.defer_wait(signal, [0, 0], n, cmp=GE)


def add_everywhere(mine, data, signal, me, n):
    for peer in pl.range(n):
        pld.remote_store(mine[:] * 2.0, data, peer, [0, 0], atomic=pld.AtomicType.Add)
        pld.tensor.put(data, peer, mine, atomic=pld.AtomicType.Add)
    pld.tensor.barrier(signal)


def get_row(mine, data, signal, me, n):
    data[:] = mine[:]
    pld.tensor.barrier(signal)
    pld.tensor.get(data, (me + 1) % n, data, [0, 0], [1, 0], [1, WIDTH])


def load_ragged(mine, data, signal, me, n):
    data[:] = mine[:]
    pld.tensor.barrier(signal)
    tile = pld.tile.remote_load(data, (me + 1) % n, [1, 0], [1, WIDTH], [1, 5])
    pld.tile.remote_store(tile, data, me, [0, 0])


def reduce_twice(mine, data, signal, me, n):
    data[:] = mine[:]
    for _ in pl.range(2):
        data = pld.tensor.allreduce(data, signal)


def ring_maximum(mine, data, signal, me, n):
    data[:] = mine[:]
    pld.tensor.allreduce(data, signal, op=pld.ReduceOp.Max, mode="ring")


def reduce_rows(mine, data, signal, me, n):
    data[:] = mine[:]
    pld.tensor.reduce_scatter(data, signal)


def from_last(mine, data, signal, me, n):
    data[:] = mine[:]
    pld.tensor.broadcast(data, signal, root=n - 1)


def gather_first_rows(mine, data, signal, me, n):
    pld.tensor.allgather(mine[0:1], data, signal)


def exchange_rows(mine, data, signal, me, n):
    pld.tensor.all_to_all(mine, data, signal)


def with_first_row_from_next(x, columns):
    y = x.clone()
    y[:, 0, :columns] = x.roll(-1, 0)[:, 1, :columns]
    return y


@pytest.mark.parametrize("ranks", [2, 3])
@pytest.mark.parametrize(
    ("body", "oracle"),
    [
        (put_whole, lambda x: x.roll(1, 0)),
        (put_rows, lambda x: x.transpose(0, 1)),
        (add_everywhere, lambda x: 3 * x.sum(0)),
        (get_row, lambda x: with_first_row_from_next(x, WIDTH)),
        (load_ragged, lambda x: with_first_row_from_next(x, 5)),
        (reduce_twice, lambda x: len(x) * x.sum(0)),
        (ring_maximum, lambda x: x.amax(0)),
        (reduce_rows, lambda x: torch.where(torch.eye(len(x), dtype=torch.bool)[..., None], x.sum(0), x)),
        (from_last, lambda x: x[-1]),
        (gather_first_rows, lambda x: x[:, 0]),
        (exchange_rows, lambda x: x.transpose(0, 1)),
    ],
)
def test_kernel_operations(body, oracle, ranks):
    x = values(ranks, ranks, WIDTH)
    assert torch.equal(on_every_rank(body, x), oracle(x).expand_as(x))


def wait_for_nobody(mine, data, signal, me, n):
    pld.system.wait(signal, [me, 0], 1, cmp=GE)


def put_too_far(mine, data, signal, me, n):
    pld.tensor.put(data, me + 1, mine)


def put_into_tensor(mine, data, signal, me, n):
    pld.tensor.put(mine, me, data)


def ask_world_size(mine, data, signal, me, n):
    pld.world_size()


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (wait_for_nobody, "deadlock"),
        (put_too_far, "there is no rank 2"),
        (put_into_tensor, "heap"),
        (ask_world_size, "only in a host function"),
    ],
)
def test_kernel_mistakes(body, words):
    with pytest.raises(KernelError, match=words) as caught:
        on_every_rank(body, values(2, 2, WIDTH))
    assert f":{body.__code__.co_firstlineno + 1}" in str(caught.value)


@pl.jit
def copy(source: pl.Tensor, target: pl.Out[pl.Tensor]):
    with pl.at(level=pl.Level.CORE_GROUP):
        target[:] = source[:]
    return target


@pl.jit
def accumulate(source: pl.Tensor, total: pl.InOut[pl.Tensor]):
    with pl.at(level=pl.Level.CORE_GROUP):
        total[:] = total[:] + source[:]


def test_host_collective_spans_the_ranks_that_use_its_window():
    @pl.jit.host
    def host(x: pl.Tensor, y: pl.Out[pl.Tensor]):
        data = pld.window(pld.alloc_window_buffer([1, WIDTH], dtype=pl.FP32), [1, WIDTH], dtype=pl.FP32)
        for r in (0, 2):
            copy(x[r], data, device=r)
        data = pld.tensor.allreduce(data, op=pld.ReduceOp.Prod, core_num=4)
        for r in (0, 2):
            copy(data, y[r], device=r)

    x, y = values(3, 1, WIDTH), torch.zeros(3, 1, WIDTH)
    host(x, y, config=chips(3))
    assert torch.equal(y, torch.stack([x[0] * x[2], 0 * x[1], x[0] * x[2]]))


def test_variable_exchange_reports_clamped_counts():
    @pl.jit.incore
    def chip(x: pl.Tensor, counts: pl.InOut[pl.Tensor], data: pl.Tensor, signal: pl.Tensor, received: pl.Tensor):
        pld.tensor.all_to_all_v(x, data, signal, counts, received)
        x[:] = data[:]
        counts[:] = received[:]

    @pl.jit.host
    def host(x: pl.InOut[pl.Tensor], counts: pl.InOut[pl.Tensor]):
        data = pld.window(pld.alloc_window_buffer(4096), [6, WIDTH], dtype=pl.FP32)
        signal = pld.window(pld.alloc_window_buffer(8), [2, 1], dtype=pl.INT32)
        received = pld.window(pld.alloc_window_buffer(8), [2, 1], dtype=pl.INT32)
        for r in pl.range(2):
            chip(x[r], counts[r], data, signal, received, device=r)

    x, counts = values(2, 6, WIDTH), torch.tensor([[[1], [9]], [[0], [2]]], dtype=torch.int32)
    host(x, counts, config=chips(2))
    assert counts.flatten().tolist() == [1, 0, 3, 2]
    assert torch.equal(x, values(2, 6, WIDTH).view(2, 2, 3, WIDTH).transpose(0, 1).reshape(2, 6, WIDTH))


def test_launches_that_share_a_host_tensor_keep_their_order():
    rows = pl.dynamic("rows")

    @pl.jit.host
    def host(x: pl.Tensor[[rows, WIDTH], pl.BF16], y: pl.Out[pl.Tensor[[rows, WIDTH], pl.BF16]]):
        total = pl.create_tensor([rows, WIDTH], pl.BF16, init_value=0)
        for step in pl.range(30):
            accumulate(x, total, device=step % 3)
        copy(total, y, device=1)

    x = values(4, WIDTH).clamp(-4, 4).bfloat16()
    assert torch.equal(host.compile(config=chips(3))(x), 30 * x)


@pl.jit.host
def count_calls(step: pl.Tensor[[2, 1, WIDTH], pl.FP32], y: pl.Out[pl.Tensor[[2, 1, WIDTH], pl.FP32]]):
    total = pld.window(pld.alloc_window_buffer(4 * WIDTH), [1, WIDTH], dtype=pl.FP32)
    for r in pl.range(pld.world_size()):
        accumulate(step[r], total, device=r)
        y[r] = copy(total, y[r], device=r)


@pytest.mark.parametrize(
    ("options", "calls"),
    [({}, 1), ({"persistent": True}, 1), ({"persistent": True, "reset_persistent_windows": False}, 3)],
)
def test_resident_tensors_and_the_life_of_windows(options, calls):
    compiled, step = count_calls.compile(config=chips(2)), values(2, 1, WIDTH)
    assert isinstance(compiled, DistributedCompiledProgram)
    result = torch.zeros_like(step)
    with compiled.prepare(**options) as rt:
        steps, y = rt.alloc_stacked_tensor(step), rt.alloc_stacked_tensor(result)
        assert rt.committed_device_memory(1) == 2 * 4 * WIDTH
        rt(steps, y)
        rt.register(compiled)(steps, y)
        rt.submit(compiled, steps, y).result()
        rt.copy_stacked_from(y, result)
    assert torch.equal(result, calls * step)


def test_samples_yield_to_a_fixed_declaration():
    step = values(2, 1, WIDTH)
    assert torch.equal(count_calls.compile(values(5), values(5), config=chips(2))(step), step)


def test_worker_mistakes():
    compiled, x = count_calls.compile(config=chips(2)), values(2, 1, WIDTH)
    with DistributedWorker(compiled) as rt:
        swapped = rt.alloc_stacked_tensor(x, worker_ids=[1, 0])
        with pytest.raises(KernelError, match="worker 1 holds is passed to device 0"):
            rt.submit(compiled, swapped, x).result()
        with pytest.raises(KernelError, match="not a live resident tensor"):
            compiled(swapped, x)
        with pytest.raises(ValueError, match="no worker 2"):
            rt.alloc_tensor([4], torch.float32, worker_id=2)
        with pytest.raises(TypeError, match="declared"):
            rt(x[:1], x)
    with pytest.raises(KernelError, match="closed"):
        rt(x, x)
    with pytest.raises(KernelError, match="2:3 is outside axis 0"):
        count_calls.compile(config=chips(3))
    with pytest.raises(ValueError, match="device_ids"):
        DistributedConfig([1, 1])


def test_host_mistakes():
    def small_buffer(x: pl.Tensor):
        pld.window(pld.alloc_window_buffer(4), [2], dtype=pl.FP32)

    def far_device(x: pl.Tensor):
        copy(x, x, device=2)

    def computes(x: pl.Tensor):
        pl.add(x, x)

    for host, words in ((small_buffer, "needs 8 bytes"), (far_device, "no device 2"), (computes, "cannot do this")):
        with pytest.raises(KernelError, match=words) as caught:
            pl.jit.host(host).compile(values(1, WIDTH), config=chips(2))
        assert caught.value.line == host.__code__.co_firstlineno + 1


def test_sub_workers_run_between_launches():
    Row = pl.Tensor[[1, WIDTH], pl.FP32]

    @pl.program
    class Pipeline:
        @pl.function(type=pl.FunctionType.InCore)
        def double(self, x: pl.InOut[Row]) -> Row:
            return pl.store(pl.mul(pl.load(x, [0, 0], [1, WIDTH]), 2.0), [0, 0], x)

        @pl.function(level=pl.Level.HOST, role=pl.Role.SubWorker)
        def increment(x: pl.InOut[Row]):
            x += torch.ones(WIDTH)

        @pl.function(level=pl.Level.HOST, role=pl.Role.SubWorker)
        def observe(x: Row): ...

        @pl.function(level=pl.Level.HOST, role=pl.Role.Orchestrator)
        def main(self, x: pl.InOut[Row]):
            doubled = self.double(x, device=1)
            self.increment(doubled)
            self.observe(self.double(doubled))

    compiled, x, seen = ir.compile(Pipeline, distributed_config=DistributedConfig([0, 1])), values(1, WIDTH), []
    with compiled.prepare(callbacks={"observe": lambda args: seen.append(args[0].clone())}) as rt:
        rt(x)
    assert torch.equal(seen[0], 4 * values(1, WIDTH) + 2)
    with pytest.raises(ValueError, match="nothing is bound to the sub-worker `observe`"):
        compiled.prepare()
    with pytest.raises(ValueError, match="did you mean `observe`"):
        compiled.prepare(callbacks={"observer": print})
