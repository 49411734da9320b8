"""The symmetric heap, with threads as ranks."""

import threading
import time

import numpy as np
import pytest

from tilewright import KernelError, _ranks
from tilewright._core import Rank


def run(ranks, work, heap_bytes=1 << 20):
    return _ranks.run_threads(Rank.create(ranks, heap_bytes), work)


def test_data_put_before_a_signal_is_there_after_the_wait():
    def work(rank):
        data, flag = _ranks.allocate(rank, 4000), _ranks.allocate(rank, 4)
        right = (rank.index + 1) % rank.count
        rank.put(right, data, np.full(1000, rank.index, np.int32))
        rank.signal(right, flag, 7, width=4)
        assert rank.wait(flag, 7, "eq", width=4) == 7
        fetched = np.empty(1000, np.int32)
        rank.get(right, data, fetched)
        return set(rank.memory(rank.index, data, 4000).view(np.int32)), set(fetched)

    assert run(3, work) == [({2}, {0}), ({0}, {1}), ({1}, {2})]


def test_atomic_adds_hand_out_each_ticket_once():
    tickets = run(4, lambda rank: [rank.signal(0, 0, 1, add=True) for _ in range(500)])
    assert sorted(ticket for each in tickets for ticket in each) == list(range(2000))


def test_one_rank_wins_a_compare_and_swap():
    assert run(4, lambda rank: rank.compare_and_swap(0, 0, 0, rank.index + 1)).count(0) == 1


def test_freed_memory_is_merged_and_comes_back_as_zeros():
    (rank,) = Rank.create(1, 3 * 8192)
    offsets = [rank.allocate(8000) for _ in range(3)]
    rank.memory(0, 0, 3 * 8192)[:] = 1
    with pytest.raises(KernelError, match="no room for 1 bytes"):
        rank.allocate(1)
    for position in (0, 2, 1):
        rank.free(offsets[position])
    assert rank.allocate(3 * 8192) == 0
    assert not rank.memory(0, 0, 3 * 8192).any()
    with pytest.raises(KernelError, match="no symmetric allocation starts at offset 512"):
        rank.free(512)


def test_a_heap_far_larger_than_memory_is_committed_lazily():
    first, second = Rank.create(2, 1 << 40)
    first.put(1, (1 << 40) - 3, b"end")
    assert second.memory(1, (1 << 40) - 3, 3).tobytes() == b"end"


def test_an_array_keeps_its_heap_mapped():
    array = Rank.create(1, 4096)[0].memory(0, 0, 4096)
    array[:] = 3
    assert array.sum() == 3 * 4096


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda rank: rank.put(2, 0, b"x"), "no rank 2 in a world of 2"),
        (lambda rank: rank.signal(-1, 0, 1), "no rank -1 in a world of 2"),
        (lambda rank: rank.put(1, 4095, b"xy"), "2 bytes at offset 4095 lie outside"),
        (lambda rank: rank.get(1, -1, bytearray(1)), "offset -1 lie outside"),
        (lambda rank: rank.memory(0, 2**62, 2**62), "lie outside"),
        (lambda rank: rank.signal(1, 4, 1), "cannot have 8 bytes at offset 4"),
        (lambda rank: (rank.leave(), rank.barrier()), "rank 0 has left"),
        (lambda rank: Rank.create(257, 1), "cannot have 257 ranks"),
        (lambda rank: Rank.create(2, 0), "cannot have 0 bytes"),
        (lambda rank: _ranks.join("label", 2, 2, 1), "no rank 2 in a world of 2"),
    ],
)
def test_mistakes_are_refused(mistake, message):
    with pytest.raises(KernelError, match=message):
        mistake(Rank.create(2, 4096)[0])


def test_allocations_that_differ_are_refused():
    with pytest.raises(KernelError, match=r"rank 0 is at the allocation of 64 bytes, but rank 1 is at .* 128 bytes"):
        run(2, lambda rank: _ranks.allocate(rank, 64 << rank.index))


def test_a_deadlock_lists_who_waits_for_what():
    def work(rank):
        if rank.index < 2:
            rank.wait(8, 5)
        elif rank.index == 2:
            rank.wait(0, 1, purpose="a letter")

    with pytest.raises(KernelError) as caught:
        run(4, work)
    assert caught.value.message.splitlines() == [
        "deadlock: no rank can go on",
        "  each of ranks 0 to 1 waits for the signal at offset 8 to reach 5",
        "  rank 2 waits for a letter",
        "  rank 3 waits for the other ranks at the end of its work",
    ]


def test_a_rank_in_host_code_is_no_deadlock():
    def work(rank):
        if rank.index == 1:
            time.sleep(0.4)
            rank.memory(0, 0, 1)[0] = 9
            return None
        return rank.wait(0, 1)

    assert run(2, work) == [9, None]


def test_a_second_thread_of_a_rank_is_no_deadlock():
    (rank,) = Rank.create(1, 4096)
    rank.add_threads(1)
    threading.Timer(0.4, rank.signal, (0, 0, 4)).start()
    assert rank.wait(0, 1) == 4


def test_a_wait_for_a_rank_that_has_left_names_it():
    first, second, _busy = Rank.create(3, 4096)
    second.leave()
    with pytest.raises(KernelError, match="rank 1 has finished, but rank 0 waits for a letter"):
        first.wait(0, 1, writer=1, purpose="a letter")
    with pytest.raises(KernelError, match="rank 1 has finished, but rank 0 waits for the other ranks at a barrier"):
        first.barrier()
