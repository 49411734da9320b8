"""Three forked ranks that use `shmem` as scripts do, in the named scenario."""

import multiprocessing
import os
import sys
import time

import shmem
import tilelang
import tilelang.language as T
import torch

RANKS = 3


@tilelang.jit
def put(peer):
    @T.prim_func
    def main(source: T.Tensor((8,), "int32"), target: T.Tensor((8,), "int32")):
        with T.Kernel(1, is_npu=True):
            T.shmem_put_nbi(target, source, 8, peer)

    return main


def late_fill(rank, barrier):
    window = shmem.aclshmem_create_tensor([2, 8], dtype=torch.int32, device_id=rank)
    kernel = put((rank + 1) % RANKS)
    time.sleep(0.5 * rank)
    window.fill_(rank)
    kernel(window[0], window[1])
    barrier.wait()
    os.write(1, f"rank {rank} on {window.device} got {window[1].unique().tolist()}\n".encode())


def crash(rank, barrier):
    if rank == 1:
        raise ValueError("no luck")
    started = time.monotonic()
    try:
        barrier.wait()
    finally:
        os.write(1, f"rank {rank} waited {time.monotonic() - started:.0f} s\n".encode())


def play(scenario, rank, barrier):
    shmem.aclshmem_init(shmem.InitAttr(rank, RANKS, 1 << 30, "only a label"))
    scenario(rank, barrier)
    shmem.aclshmem_finialize()


if __name__ == "__main__":
    fork = multiprocessing.get_context("fork")
    shared = fork.Barrier(RANKS)
    children = [fork.Process(target=play, args=(globals()[sys.argv[1]], rank, shared)) for rank in range(RANKS)]
    for child in children:
        child.start()
    for child in children:
        child.join()
