"""Forks some ranks of a world, each of which plays the named scenario. It needs no torch on one host."""

import multiprocessing
import os
import signal
import sys
import time

import numpy as np

from tilewright import KernelError, _ranks, _settings


def say(text):
    os.write(1, f"{text}\n".encode())


def exchange(rank):
    size, right = 3 << 20, (rank.index + 1) % rank.count
    data, cells = _ranks.allocate(rank, size), _ranks.allocate(rank, 24)
    sent = np.random.default_rng([rank.index, os.getppid()]).integers(0, 256, size, np.uint8)
    rank.put(right, data, sent)
    rank.signal(right, cells, -5, width=4)
    rank.wait(cells, -5, "eq", width=4)
    back = np.empty_like(sent)
    rank.get(right, data, back)
    assert (back == sent).all()
    for _ in range(50):
        rank.signal(0, cells + 8, 1 << 33, add=True)
    won = rank.compare_and_swap(0, cells + 16, 0, rank.index + 1) == 0
    rank.barrier()
    assert rank.signal(0, cells + 8, 0, add=True) == rank.count * 50 << 33
    assert won == (rank.signal(0, cells + 16, 0, add=True) == rank.index + 1)


def ended_by(end):
    def scenario(rank):
        rank.barrier()
        if rank.index == 1:
            time.sleep(0.2)
            end()
        started = time.monotonic()
        try:
            rank.wait(0, 1)
        finally:
            say(f"rank {rank.index} waited {time.monotonic() - started:.0f} s")

    return scenario


def skip_a_barrier(rank):
    if rank.index != 1:
        rank.barrier()


def interrupt(rank):
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    if rank.index == 0:
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        rank.wait(0, 1)
    while True:
        rank.check_world()
        time.sleep(0.02)


SCENARIOS = {
    "exchange": exchange,
    "raise": ended_by(lambda: 1 / 0),
    "kill": ended_by(lambda: os.kill(os.getpid(), signal.SIGKILL)),
    "skip": skip_a_barrier,
    "interrupt": interrupt,
    "deadlock": lambda rank: rank.wait(0, 1),
    "differ": lambda rank: _ranks.allocate(rank, 64 + rank.index),
    "sleep": lambda rank: (rank.memory(rank.index, 0, 1 << 20).fill(1), say("asleep"), time.sleep(60)),
}


def play(scenario, address, index, count):
    join = _ranks.join
    if _settings.current().multi_host:
        from tilewright._ranks.hosts import join_hosts as join
    try:
        SCENARIOS[scenario](join(address, index, count, 1 << 30))
    except KernelError as error:
        say(f"rank {index} says: {error.message} ({error.hint})")
        raise SystemExit(1) from None
    say(f"rank {index} is done")


if __name__ == "__main__":
    scenario, address, count, *indices = sys.argv[1:]
    if _settings.current().multi_host:
        import torch.distributed  # noqa: F401
    fork = multiprocessing.get_context("fork")
    children = [fork.Process(target=play, args=(scenario, address, int(index), int(count))) for index in indices]
    for child in children:
        child.start()
    for child in children:
        child.join()
