"""Measures and verifies a point-to-point or collective operation. It starts its own ranks, or runs under torchrun."""

import argparse
import importlib.util
import os
import re
from collections.abc import Callable
from pathlib import Path

from tilewright import _install
from tilewright._collectives.bench.plan import BACKENDS, BENCHMARKS, DTYPE_BYTES, MAX_RANKS, Plan


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--benchmark", choices=BENCHMARKS, default="latency", metavar="NAME", help="%(choices)s (default: latency)")
    add("--device", choices=BACKENDS, default="npu", help="with the backend hccl, gloo or nccl (default: npu)")
    add("--dtype", choices=DTYPE_BYTES, default="float16", metavar="DTYPE", help="%(choices)s (default: float16)")
    add("--min", type=_bytes, default="4", metavar="BYTES", help="the smallest message, such as 512 or 4K (default: 4)")
    add("--max", type=_bytes, default="4M", metavar="BYTES", help="the largest message (default: 4M)")
    add("--skip", type=_at_least(0), metavar="N", help="untimed iterations (default: 10, or 2 above 64K)")
    add("--iterations", type=_at_least(1), metavar="N", help="timed iterations (default: 100, or 10 above 64K)")
    add("--ranks", type=_at_least(1), metavar="N", help="how many ranks to start (default: 2, or torchrun's)")
    add("--kernel", action="store_true", help="also measure an allreduce written as a TileLang kernel")
    add("--real", action="store_true", help="leave the drop-ins off, and so measure real cards")
    add("-o", dest="directory", type=Path, default=".", metavar="DIR", help="for the CSV and the figure (default: .)")


def _bytes(text: str) -> int:
    match = re.fullmatch(r"([0-9]{1,18})([KMG]?)", text.upper())
    if match is None:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of bytes, such as 512, 4K or 16M")
    return int(match[1]) << {"": 0, "K": 10, "M": 20, "G": 30}[match[2]]


def _at_least(least: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least {least}")
        return int(text)

    return parse


def execute(parser: argparse.ArgumentParser, options: argparse.Namespace) -> int:
    launched = "RANK" in os.environ and "WORLD_SIZE" in os.environ
    try:
        plan = Plan(
            options.benchmark,
            options.device,
            options.dtype,
            _count_ranks(options.ranks, launched),
            options.min,
            options.max,
            options.skip,
            options.iterations,
            options.kernel,
            options.real,
        )
        _prepare_modules(plan)
        options.directory.mkdir(parents=True, exist_ok=True)
    except (ValueError, OSError) as error:
        parser.error(str(error))
    from tilewright._collectives.bench import launch

    return (launch.run_as_launched if launched else launch.run_own_ranks)(plan, options.directory)


def _count_ranks(asked: int | None, launched: bool) -> int:
    if launched:
        started = int(os.environ["WORLD_SIZE"])
        if asked not in (None, started):
            raise ValueError(f"--ranks is {asked}, but the launcher started {started}; leave --ranks out")
        return started
    if asked is not None and asked > MAX_RANKS:
        raise ValueError(f"--ranks is {asked}, and the limit is {MAX_RANKS}")
    return asked or 2


def _prepare_modules(plan: Plan) -> None:
    if not plan.real:
        _install.install()
    elif _install.is_installed():
        raise ValueError("--real needs the drop-ins off; use a shell in which `tilewright env` has not been applied")
    if importlib.util.find_spec("torch") is None:
        raise ValueError("the benchmarks use torch.distributed: pip install torch")
    for name in ["torch_npu"] * (plan.device == "npu") + ["tilelang", "shmem"] * plan.kernel:
        if importlib.util.find_spec(name) is None:
            raise ValueError(f"--real needs the vendor's {name}, which is not installed; leave it out to simulate")
    if plan.device == "cuda" and not importlib.import_module("torch.distributed").is_nccl_available():
        raise ValueError("--device cuda needs a build of torch that has NCCL")
