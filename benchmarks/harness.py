"""Times work beside its peer, and describes the result as a row of the table."""

import gc
import re
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import threadpoolctl
import torch

import tilewright
from tilewright import _settings

Work = Callable[[], object]
# Work that takes this long has no use for a warm cache.
LONG_SECONDS = 0.2


@dataclass(frozen=True)
class Row:
    work: str
    ours: str
    peer: str
    result: str
    target: str
    met: bool
    speeds: tuple[float, float] | None = None
    """For the chart: our speed and the target, as multiples of the peer's."""


@contextmanager
def threads(count: int) -> Iterator[None]:
    """Gives Tilewright, torch and NumPy the same number of threads."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        with _settings.override(threads=count), threadpoolctl.threadpool_limits(count, user_api="blas"):
            yield
    finally:
        torch.set_num_threads(before)


def on_two_threads(work: Work) -> Work:
    """For Tilewright alone. `threads` itself takes most of a millisecond."""
    return _settings.override(threads=2)(work)


def median_seconds(*works: Work, budget: float = 1.0) -> list[float]:
    """Warm medians. The works take turns in short bursts, so that a change in the machine's load hits them alike."""
    samples: list[list[float]] = [[] for _ in works]
    deadline = time.perf_counter() + budget * len(works)
    while time.perf_counter() < deadline or len(samples[0]) < 3:
        for work, times in zip(works, samples, strict=True):
            if not times or times[-1] < LONG_SECONDS:
                start = time.perf_counter()
                work()
                if (first := time.perf_counter() - start) >= LONG_SECONDS:
                    times.append(first)
                    continue
            burst_end = time.perf_counter() + budget / 10
            while True:
                start = time.perf_counter()
                work()
                end = time.perf_counter()
                times.append(end - start)
                if end > burst_end:
                    break
    return [statistics.median(times) for times in samples]


def duration(seconds: float) -> str:
    scale, unit = next((pair for pair in ((1, "s"), (1e-3, "ms")) if seconds >= pair[0]), (1e-6, "µs"))
    return f"{seconds / scale:.3g} {unit}"


def time_ratio(work: str, ours: Work, peer_name: str, peer: Work, at_most: float) -> Row:
    mine, theirs = median_seconds(ours, peer)
    return time_row(work, mine, peer_name, theirs, at_most)


def time_row(work: str, mine: float, peer_name: str, theirs: float, at_most: float) -> Row:
    ratio = mine / theirs
    peer_text = f"{peer_name}, {duration(theirs)}"
    return Row(work, duration(mine), peer_text, f"{ratio:.2f}x its time", f"at most {at_most:g}x", ratio <= at_most)


def speed_ratio(work: str, ours: Work, peers: dict[str, Work], at_least: float) -> Row:
    """Beside the fastest of the peers."""
    mine, *others = median_seconds(ours, *peers.values())
    theirs, peer_name = min(zip(others, peers, strict=True))
    return speed_row(work, mine, peer_name, theirs, at_least)


def speed_row(work: str, mine: float, peer_name: str, theirs: float, at_least: float) -> Row:
    ratio = theirs / mine
    peer_text = f"{peer_name}, {duration(theirs)}"
    result, target = f"{ratio:.2f}x its speed", f"at least {at_least:g}x"
    return Row(work, duration(mine), peer_text, result, target, ratio >= at_least, (ratio, at_least))


def time_limit(work: str, seconds: float, at_most: float) -> Row:
    return Row(work, duration(seconds), "", duration(seconds), f"at most {duration(at_most)}", seconds <= at_most)


def peak_extra_mib(work: Work) -> float:
    """How far the process's resident memory rises during the work."""
    gc.collect()
    Path("/proc/self/clear_refs").write_text("5")
    before = _status_kib("VmRSS")
    work()
    return max(0, _status_kib("VmHWM") - before) / 1024


def verify(work: Work, result: torch.Tensor, expected: torch.Tensor, tolerance: float | None = None) -> float:
    """Asserts that the work passes `check`, and that `run` writes what is expected. Gives the memory that this took."""
    # The first launch is the one that is measured, since later ones reuse its memory.
    result.zero_()
    mib = peak_extra_mib(work)
    torch.testing.assert_close(result.cpu().to(expected.dtype), expected, rtol=tolerance, atol=tolerance)
    with tilewright.check() as findings:
        work()
    assert all(each.kind == "coverage" for each in findings), findings
    return mib


def memory_limit(work: str, mib: float, at_most: float) -> Row:
    return Row(work, f"{mib:.1f} MiB", "", f"{mib:.1f} MiB", f"at most {at_most:g} MiB", mib <= at_most)


def fp32_gemms(a: torch.Tensor, b: torch.Tensor) -> dict[str, Work]:
    """The fp32 GEMMs on this machine. torch's default can be half as fast as the best of them."""
    a, b = a.float(), b.float()
    weight = b.t().contiguous()
    a_array, b_array = a.numpy(), b.numpy()
    return {
        "oneDNN fp32": lambda: torch.ops.mkldnn._linear_pointwise(a, weight, None, "none", [], ""),
        "torch.mm fp32": lambda: torch.mm(a, b),
        "OpenBLAS fp32": lambda: a_array @ b_array,
    }


def fastest(peers: dict[str, Work]) -> str:
    return min(zip(median_seconds(*peers.values(), budget=0.3), peers, strict=True))[1]


def _status_kib(field: str) -> int:
    found = re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())
    assert found is not None
    return int(found[1])
