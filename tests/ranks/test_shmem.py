"""The `shmem` drop-in, `T.shmem_*` and the example. A world of one rank is its own peer."""

import re

import pytest
import shmem
import tilelang
import tilelang.language as T
import torch

from tilewright import KernelError, _settings


@pytest.fixture
def alone():
    assert shmem.set_conf_store_tls(False, "") == 0
    assert shmem.aclshmem_init(shmem.InitAttr(0, 1, 1 << 20, "only a label")) == 0
    yield
    shmem.aclshmem_finialize()


def symmetric(*shape, dtype=torch.int32):
    return shmem.aclshmem_create_tensor(shape, dtype=dtype, device_id=0)


def run(body, *tensors):
    """Calls `body` on one vector core with two tensors of 4x8, and a UB buffer of 16 sevens."""

    @T.prim_func
    def main(A: T.Tensor((4, 8), "int32"), B: T.Tensor((4, 8), "int32")):
        with T.Kernel(1, is_npu=True) as (_, vid):
            ub = T.alloc_ub((16,), "int32")
            with T.Scope("V"):
                if vid == 0:
                    T.tile.fill(ub, 7)
                    body(A, B, ub)

    tilelang.compile(main)(*tensors)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (lambda A, B, ub: T.shmem_put_nbi(B, A, 11, 0), [*range(11)]),
        (lambda A, B, ub: T.shmem_get_nbi(B, A, 11, 0), [*range(11)]),
        (lambda A, B, ub: T.shmem_ub_put_nbi(ub, B, 3, 0, 9), [0] * 9 + [7] * 3),
        (lambda A, B, ub: T.shmem_ub_put_nbi(ub, B, 20, 0), [7] * 16),
        (lambda A, B, ub: (T.shmem_ub_get_nbi(ub, A, 3, 0), T.shmem_ub_put_nbi(ub, B, 5, 0)), [0, 1, 2, 7, 7]),
        # A flat copy runs on across rows in a kernel that communicates, and in no other.
        (lambda A, B, ub: (T.copy(A[1, 0], ub), T.shmem_ub_put_nbi(ub, B, 16, 0)), [*range(8, 24)]),
        (lambda A, B, ub: (T.copy(A[3, 0], ub), T.shmem_ub_put_nbi(ub, B, 16, 0)), [*range(24, 32)]),
        (lambda A, B, ub: (T.shmem_put_nbi(B, A, 0, 0), T.copy(ub, B[1, 0])), [0] * 8 + [7] * 16),
        (lambda A, B, ub: T.copy(ub, B[1, 0]), [0] * 8 + [7] * 8),
        (lambda A, B, ub: (T.copy(A[1, 4], ub), T.shmem_ub_put_nbi(ub, B, 16, 0)), [*range(12, 16)]),
        (lambda A, B, ub: (T.copy(A[1, 0], ub, pad_value=0), T.shmem_ub_put_nbi(ub, B, 16, 0)), [*range(8, 16)]),
    ],
)
def test_transfers(alone, body, expected):
    a, b = symmetric(4, 8).copy_(torch.arange(32).view(4, 8)), symmetric(4, 8)
    run(body, a, b)
    assert b.flatten().tolist() == expected + [0] * (32 - len(expected))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (lambda A, B, ub: T.shmem_put_nbi(B, A, 8, 1), "no rank 1 in a world of 1"),
        (lambda A, B, ub: T.shmem_put_nbi(A, B, 8, 0), "`A` is not in the symmetric heap"),
        (lambda A, B, ub: T.shmem_ub_put_nbi(ub, B, 8, 0, 25), "`B`"),
        (lambda A, B, ub: T.shmem_ub_put_nbi(ub, B, 8, 0, -1), "`B`"),
        (lambda A, B, ub: T.shmem_ub_put_nbi(B, ub, 8, 0), "`ub` must be a UB buffer"),
        (lambda A, B, ub: T.shmem_put_nbi(B, ub, 8, 0), "`src` must be a tensor"),
    ],
)
def test_a_mistake_in_a_kernel_is_refused_at_its_line(alone, body, message):
    with pytest.raises(KernelError, match=message) as caught:
        run(body, torch.zeros(4, 8, dtype=torch.int32).npu(), symmetric(4, 8))
    assert caught.value.file == __file__


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: symmetric(1 << 20), "no room for 4194304 bytes"),
        (lambda: symmetric(2, -1), r"cannot have the shape \[2, -1\]"),
        (lambda: symmetric(1 << 40, 1 << 40), "cannot be as large as"),
        (lambda: symmetric(1.5), "must be a whole number"),
        (lambda: shmem.aclshmem_free_tensor(torch.zeros(1)), "not in the symmetric heap"),
        (lambda: shmem.aclshmem_free_tensor(symmetric(4)[1:]), "no symmetric allocation starts at offset 4"),
        (lambda: (shmem.aclshmem_finialize(), symmetric(1)), "call `aclshmem_init` first"),
    ],
)
def test_a_mistake_on_the_host_is_refused_at_its_line(alone, mistake, message):
    with pytest.raises(KernelError, match=message) as caught:
        mistake()
    assert caught.value.file == __file__


def test_tls_between_hosts_is_refused_and_not_ignored():
    with _settings.override(multi_host=True), pytest.raises(KernelError, match="TLS between hosts"):
        shmem.set_conf_store_tls(True, "")


def test_a_second_initialisation_keeps_the_heap(alone):
    first = symmetric(3, dtype=torch.bfloat16).fill_(2)
    assert shmem.aclshmem_init(shmem.InitAttr(0, 1, 1 << 20, "only a label")) == 0
    assert symmetric(3).tolist() == [0, 0, 0]
    shmem.aclshmem_finialize()
    assert first.tolist() == [2, 2, 2]


def test_a_put_does_not_overtake_a_slow_ranks_fill(start):
    lines = start("shmem_job.py", "late_fill").communicate(timeout=120)[0].splitlines()
    assert sorted(lines) == [f"rank {rank} on npu:{rank} got [{(rank - 1) % 3}]" for rank in range(3)]


def test_a_failure_reaches_ranks_that_wait_in_host_code(start):
    text = start("shmem_job.py", "crash").communicate(timeout=120)[0]
    assert text.count("error: rank 1 failed") == 2
    assert len(re.findall("waited [0-4] s", text)) == 2


@pytest.mark.parametrize(
    "flags",
    [
        "--ranks 3 --int8 --graph",
        pytest.param("--ranks 1 --top-k 1", marks=pytest.mark.full),
        pytest.param("--ranks 5 --experts 9 --tokens 1 --top-k 3 --steps 9", marks=pytest.mark.full),
    ],
)
def test_the_example_matches_torch(start, flags):
    job = start("../../examples/moe/moe.py", *flags.split())
    text = job.communicate(timeout=120)[0]
    assert (job.returncode, text.count("matches torch")) == (0, int(flags.split()[1])), text


@pytest.mark.full
def test_the_example_has_no_race(start):
    job = start("../../examples/moe/moe.py", "--ranks", 3, "--int8", verb="check")
    text = job.communicate(timeout=120)[0]
    assert (job.returncode, text.count("matches torch")) == (0, 3), text
