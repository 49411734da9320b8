"""Ranks as processes of one host, and what becomes of them when one goes wrong."""

import os
import re
import signal
from pathlib import Path

import pytest

# On one host the address is only a label.
LABEL = "no address at all"


def output(process):
    return process.communicate(timeout=60)[0]


def test_two_jobs_with_one_label_do_not_meet(start):
    for job in [start("job.py", "exchange", LABEL, 3, 0, 1, 2) for _ in range(2)]:
        assert sorted(output(job).splitlines()) == [f"rank {rank} is done" for rank in range(3)]


@pytest.mark.parametrize(
    ("scenario", "cause"),
    [("raise", "rank 1 failed: ZeroDivisionError: division by zero"), ("kill", r"rank 1 \(process \d+\) was killed")],
)
def test_the_others_soon_name_a_rank_that_ends_badly(start, scenario, cause):
    text = output(start("job.py", scenario, LABEL, 3, 0, 1, 2))
    for rank in (0, 2):
        assert re.search(f"rank {rank} says: {cause}", text)
        assert re.search(f"rank {rank} waited [0-4] s", text)


@pytest.mark.parametrize(
    ("scenario", "message"),
    [
        ("skip", "rank 0 says: rank 1 has finished, but rank 0 waits for the other ranks at a barrier"),
        ("deadlock", "rank 1 says: deadlock: no rank can go on\n  each of ranks 0 to 1 waits for the signal"),
        ("differ", "rank 1 says: the ranks disagree: rank 0 is at the allocation of 64 bytes, but rank 1 is at"),
        ("interrupt", "rank 1 says: rank 0 failed: KeyboardInterrupt"),
    ],
)
def test_mistakes_between_ranks(start, scenario, message):
    assert message in output(start("job.py", scenario, LABEL, 2, 0, 1))


def test_ranks_that_never_arrive_are_counted(start):
    text = output(start("job.py", "exchange", LABEL, 4, 0, 2, TILEWRIGHT_JOIN_TIMEOUT="1"))
    assert text.count("only 2 of 4 ranks arrived, and no more in 1 s; missing: 1, 3") == 2
    assert "--multi-host" in text


def test_a_rank_number_cannot_be_taken_twice(start):
    assert output(start("job.py", "exchange", LABEL, 2, 0, 0)).count("both claim to be rank 0") == 2


def test_a_job_holds_no_socket_and_no_name_that_a_kill_could_leave_behind(start):
    job = start("job.py", "sleep", LABEL, 2, 0, 1)
    assert [job.stdout.readline() for _ in range(2)] == ["asleep\n"] * 2
    for child in Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split():
        held = [os.readlink(link) for link in Path(f"/proc/{child}/fd").iterdir() if int(link.name) > 2]
        assert not [name for name in held if name.startswith(("socket:", "/dev/shm"))]
        shared = re.findall(r"rw-s(?: +\S+){3} +(.*)", Path(f"/proc/{child}/maps").read_text())
        assert shared == ["/memfd:tilewright-heap (deleted)"]
    os.killpg(job.pid, signal.SIGKILL)
    assert output(job) == ""
