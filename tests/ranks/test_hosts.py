"""Ranks on several hosts. The children of two launchers count as two hosts, so loopback does for most tests."""

import re
import socket
import subprocess

import pytest

from tilewright import KernelError, _core
from tilewright._ranks.hosts import join_hosts

MOE = "../../examples/moe/moe.py"


@pytest.fixture(autouse=True)
def ucx():
    try:
        _core.require_ucx()
    except KernelError as error:
        pytest.skip(error.message)


@pytest.fixture
def address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"tcp://127.0.0.1:{probe.getsockname()[1]}"


@pytest.fixture
def on_loopback(start, address):
    def run(scenario, count, *hosts, **variables):
        variables |= {"UCX_NET_DEVICES": "lo", "UCX_TLS": "tcp"}
        jobs = [start("job.py", scenario, address, count, *ranks, multi_host=True, **variables) for ranks in hosts]
        return "".join(job.communicate(timeout=120)[0] for job in jobs)

    return run


def test_transfers_and_atomics_cross_hosts(on_loopback):
    assert sorted(on_loopback("exchange", 4, (0, 3), (1, 2)).splitlines()) == [f"rank {r} is done" for r in range(4)]


@pytest.mark.full
@pytest.mark.parametrize(
    ("scenario", "cause"),
    [("raise", "rank 1 failed: ZeroDivisionError"), ("kill", "rank 1, on another host, was killed or cut off")],
)
def test_another_host_soon_names_a_rank_that_ends_badly(on_loopback, scenario, cause):
    text = on_loopback(scenario, 3, (0, 2), (1,))
    for rank in (0, 2):
        assert re.search(f"rank {rank} says: .*{cause}", text)
        assert re.search(f"rank {rank} waited [0-4] s", text)


@pytest.mark.full
@pytest.mark.parametrize(
    ("scenario", "message"),
    [("skip", "rank 0 says: rank 1 has finished"), ("differ", "rank 0 says: the ranks disagree")],
)
def test_mistakes_between_hosts(on_loopback, scenario, message):
    assert message in on_loopback(scenario, 2, (0,), (1,))


@pytest.mark.full
def test_a_host_that_never_arrives_is_counted(on_loopback):
    text = on_loopback("exchange", 4, (0, 1), TILEWRIGHT_JOIN_TIMEOUT="2")
    assert text.count("only 2 of 4 ranks arrived, and no more in 2 s; missing: 2, 3") == 2


@pytest.mark.parametrize("given", ["", "127.0.0.1:1", "tcp://127.0.0.1", "tcp://127.0.0.1:port", "tcp://:1"])
def test_the_address_needs_a_host_and_a_port(given):
    with pytest.raises(KernelError, match="write it as tcp://HOST:PORT"):
        join_hosts(given, 0, 2, 4096)


@pytest.fixture
def two_networks():
    """Command prefixes that enter two new network namespaces, which reach only each other."""
    holders = []

    def hold(*command):
        holder = subprocess.Popen(
            [*command, "sh", "-c", "echo; read line"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        holders.append(holder)
        if not holder.stdout.readline():
            pytest.skip("this system does not let a user make namespaces")
        return ["nsenter", f"--target={holder.pid}", "--user", "--net", "--preserve-credentials"]

    try:
        first = hold("unshare", "--map-root-user", "--net")
        second = hold(*first, "unshare", "--net")
        link = f"ip link add wire0 type veth peer name wire1 netns {holders[1].pid}"
        subprocess.run([*first, *link.split()], check=True)
        for host, enter in enumerate((first, second)):
            setup = f"ip address add 192.0.2.{host + 1}/24 dev wire{host}; ip link set wire{host} up; ip link set lo up"
            subprocess.run([*enter, "sh", "-ec", setup], check=True)
        # UCX finds interfaces in sysfs, which shows those of the namespace that mounted it.
        remount = ["unshare", "--mount", "sh", "-ec", 'mount -t sysfs sysfs /sys; exec "$@"', "sh"]
        yield [[*first, *remount], [*second, *remount]]
    finally:
        for holder in holders:
            holder.communicate()


@pytest.mark.full
@pytest.mark.parametrize("flags", [(), ("--int8", "--graph")])
def test_the_example_gives_the_same_bits_on_two_hosts_as_on_one(start, two_networks, flags):
    def digests(jobs):
        texts = [job.communicate(timeout=300)[0] for job in jobs]
        assert [job.returncode for job in jobs] == [0] * len(jobs), texts
        return sorted(re.findall(r"rank \d matches torch, digest \w+", "".join(texts)))

    common = [MOE, "--ranks", 8, *flags]
    spread = ["--hosts", 2, "--address", "tcp://192.0.2.1:8666", "--host"]
    on_two = digests([start(*common, *spread, host, multi_host=True, prefix=two_networks[host]) for host in (0, 1)])
    assert len(on_two) == 8
    assert on_two == digests([start(*common)])
