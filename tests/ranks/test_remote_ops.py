"""The IR's ops between ranks, with threads as ranks."""

import time

import numpy as np
import pytest

from tilewright import KernelError, _core, _ranks, _runtime, _settings
from tilewright._core import Rank, Type
from tilewright._staging import building, emit, region


@pytest.fixture(autouse=True, params=[1, 3])
def threads(request):
    with _settings.override(threads=request.param):
        yield


def program(body, **types):
    with building("exchange", _core.Location(__file__, 1)) as builder:
        body(*(builder.parameter(name, kind) for name, kind in types.items()))
        return _runtime.Program(builder.finish())


def window(rank, shape, dtype):
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    return rank.memory(rank.index, _ranks.allocate(rank, size), size).view(dtype).reshape(shape)


def launch(kernel, *arrays):
    kernel.launch([_core.Array(array) for array in arrays])


def run(ranks, work):
    return _ranks.run_threads(Rank.create(ranks, 1 << 22), work)


def right():
    return emit("rem", emit("add", emit("rank"), 1), emit("ranks"))


def numbered(rank, *shape):
    return (np.arange(np.prod(shape), dtype=np.float32) + 1000 * rank).reshape(shape)


def test_a_strided_put_moves_what_is_valid_in_both_views():
    def body(source, target, signals):
        columns = emit("set_valid", emit("permute", source, axes=[1, 0]), [4, 2])
        emit("remote_put", columns, right(), into=emit("slice", target, [1, 2], [4, 3], [3, 3]))
        emit("notify", 1, right(), [1], into=signals, update="add")
        emit("await", signals, 1, [1])

    kernel = program(body, source=Type("f32", [3, 4]), target=Type("f32", [6, 8]), signals=Type("i32", [2]))

    def work(rank):
        target = window(rank, [6, 8], np.float32)
        launch(kernel, numbered(rank.index, 3, 4), target, window(rank, [2], np.int32))
        return target.copy()

    for rank, target in enumerate(run(3, work)):
        expected = np.zeros((6, 8), np.float32)
        expected[1:4, 2:4] = numbered((rank - 1) % 3, 3, 4).T[:3, :2]
        np.testing.assert_array_equal(target, expected)


def test_a_get_fills_a_strided_view():
    kernel = program(
        lambda source, target: emit("remote_get", source, right(), into=target),
        source=Type("f32", [4, 3]),
        target=Type("f32", [4, 3]),
    )

    def work(rank):
        source, target = window(rank, [4, 6], np.float32), np.zeros((3, 4), np.float32)
        source[:] = numbered(rank.index, 4, 6)
        rank.barrier()
        launch(kernel, source[:, ::2], target.T)
        return target.T

    np.testing.assert_array_equal(run(2, work), [numbered(1, 4, 6)[:, ::2], numbered(0, 4, 6)[:, ::2]])


def test_a_put_to_oneself_reads_before_it_writes():
    kernel = program(
        lambda source, target: emit("remote_put", source, 0, into=target),
        source=Type("f32", [3, 2]),
        target=Type("f32", [3, 2]),
    )

    def work(rank):
        rows = window(rank, [4, 4], np.float32)
        rows[:] = numbered(0, 4, 4)
        launch(kernel, rows.reshape(-1)[:6].reshape(3, 2), rows[:3, 2:])
        return rows[:3, 2:]

    np.testing.assert_array_equal(run(1, work)[0], numbered(0, 3, 2))


def test_adds_from_every_rank_and_block_are_all_counted():
    def body(ones, total):
        with region("blocks", 200):
            emit("remote_put", ones, 0, into=total, combine="add")
            emit("atomic_add", ones, into=total)

    kernel = program(body, ones=Type("f32", [4096]), total=Type("f32", [4096]))

    def work(rank):
        total = window(rank, [4096], np.float32)
        launch(kernel, np.ones(4096, np.float32), total)
        rank.barrier()
        return set(total)

    assert run(3, work) == [{800}, {200}, {200}]


def spin_until_set(flags, peer=None):
    seen = emit("alloc", [1], dtype="i32")
    with region("while"):
        if peer is None:
            emit("copy", flags, into=seen)
        else:
            emit("remote_get", flags, peer, into=seen)
        with region("if", emit("ne", emit("load", seen, [0]), 0)):
            emit("break")


@pytest.mark.parametrize("owner", [None, 1])
def test_cores_that_spin_sleep_while_a_peer_is_in_host_code(owner):
    def body(flags):
        with region("blocks", 5):
            spin_until_set(flags, owner)

    kernel = program(body, flags=Type("i32", [1]))

    def work(rank):
        flags = window(rank, [1], np.int32)
        if rank.index == 1:
            time.sleep(0.3)
            rank.signal(owner or 0, 0, 1, width=4)
            return None
        wall, cpu = time.monotonic(), time.thread_time()
        launch(kernel, flags)
        return time.monotonic() - wall, time.thread_time() - cpu

    (wall, cpu), _ = run(2, work)
    assert cpu < wall / 2


def test_a_deadlock_across_kernels_lists_each_wait():
    def body(flags):
        with region("if", emit("eq", emit("rank"), 0)):
            emit("await", flags, 2, [0], until="eq")
        spin_until_set(flags)

    kernel = program(body, flags=Type("i32", [1]))
    with pytest.raises(KernelError) as caught:
        run(2, lambda rank: launch(kernel, window(rank, [1], np.int32)))
    assert caught.value.message.splitlines() == [
        "deadlock: no rank can go on",
        "  rank 0 is in `exchange`, where",
        f"    {__file__}:1: the kernel waits for signal [0] of `flags`, now 0, to be 2",
        "  rank 1 is in `exchange`, where",
        f"    {__file__}:1: the kernel waits for a change in the memory that this loop reads",
    ]


def test_a_spin_on_private_memory_is_a_deadlock_at_once():
    busy, rank = Rank.create(2, 4096)
    with _ranks.bound(rank), pytest.raises(KernelError, match="deadlock: the kernel waits for a change"):
        launch(program(spin_until_set, flags=Type("i32", [1])), np.zeros(1, np.int32))
    busy.leave()


def test_a_peers_failure_ends_a_waiting_kernel():
    failing, rank = Rank.create(2, 4096)
    failing.fail("out of ideas")
    with _ranks.bound(rank), pytest.raises(KernelError, match="rank 0 failed: out of ideas"):
        launch(program(spin_until_set, flags=Type("i32", [1])), rank.memory(1, 0, 4).view(np.int32))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (lambda near, far: emit("remote_put", near, 5, into=far), "no rank 5 in a world of 1"),
        (lambda near, far: emit("notify", 1, -1, [0], into=far), "no rank -1 in a world of 1"),
        (lambda near, far: emit("remote_put", far, 0, into=near), "`near` is not in the symmetric heap"),
        (lambda near, far: emit("await", near, 1, [0]), "`near` is not in the symmetric heap"),
        (lambda near, far: emit("notify", 1, 0, [4], into=far), "out of bounds for `far`"),
        (lambda near, far: emit("remote_put", near, 0, into=emit("restride", far, 1, [4], [1], dtype="i32")), "`far`"),
        (lambda near, far: emit("remote_get", emit("copy", far), 0, into=near), "another rank's on-chip memory"),
        (lambda near, far: emit("await", emit("bitcast", far, dtype="f32"), 1, [0]), "signals of i32 or i64"),
    ],
)
def test_mistakes_are_refused(body, message):
    def work(rank):
        kernel = program(body, near=Type("i32", [4]), far=Type("i32", [4]))
        launch(kernel, np.zeros(4, np.int32), window(rank, [4], np.int32))

    with pytest.raises(KernelError, match=message):
        run(1, work)


def test_a_kernel_needs_a_rank_to_reach_one():
    kernel = program(lambda far: emit("notify", 1, 0, [0], into=far), far=Type("i32", [1]))
    with pytest.raises(KernelError, match="was not launched as one"):
        launch(kernel, np.zeros(1, np.int32))
