"""Runs the benchmarks. With no suite named, it runs them all and writes the table in docs/performance.md.

A suite is a module here with a `TITLE` and a function `rows()`, which checks each result before it times it.
"""

import argparse
import importlib
import os
import re
import sys
import time
from pathlib import Path

import tilewright

tilewright.install()

import torch  # noqa: E402
from harness import Row, threads  # noqa: E402

from tilewright import _core, _settings  # noqa: E402

HERE = Path(__file__).parent
PAGE = HERE.parent / "docs" / "performance.md"
SUITES = sorted(path.stem for path in HERE.glob("*.py") if "\ndef rows(" in path.read_text(encoding="utf-8"))
MAX_BUSY_CORES = 0.25


def busy_cores() -> float:
    """The load from other processes, over half a second."""

    def busy_seconds() -> float:
        user, nice, system = Path("/proc/stat").read_text().split()[1:4]
        return (int(user) + int(nice) + int(system)) / os.sysconf("SC_CLK_TCK")

    before = busy_seconds()
    time.sleep(0.5)
    return (busy_seconds() - before) / 0.5


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    isa = _settings.current().isa or _core.supported_isas()[0]
    cores = len(os.sched_getaffinity(0))
    return f"Measured on {model[1] if model else 'a CPU'}, {cores} cores, {isa} kernels, torch {torch.__version__}."


def line(row: Row) -> str:
    return f"| {row.work} | {row.ours} | {row.peer} | {row.result} | {row.target}{'' if row.met else ' (**missed**)'} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"one of: {', '.join(SUITES)}")
    chosen = parser.parse_args().suites
    if unknown := set(chosen) - set(SUITES):
        parser.error(f"there is no suite {', '.join(unknown)}")
    busy = busy_cores()
    lines = [machine()]
    for name in chosen or SUITES:
        suite = importlib.import_module(name)
        heading = [
            "",
            f"### {suite.TITLE}",
            "",
            "| Work | Tilewright | Peer | Result | Target |",
            "|---|---|---|---|---|",
        ]
        print("\n".join(heading))
        lines += heading
        torch.manual_seed(0)
        with threads(1):
            for row in suite.rows():
                lines.append(line(row))
                print(lines[-1], flush=True)
    if busy > MAX_BUSY_CORES:
        print(f"Other processes kept {busy:.1f} cores busy, so these figures are not saved.", file=sys.stderr)
    elif not chosen:
        table = "\n".join(["<!-- table -->", *lines, "<!-- end of table -->"])
        page = PAGE.read_text(encoding="utf-8")
        PAGE.write_text(re.sub(r"<!-- table -->.*<!-- end of table -->", lambda _: table, page, flags=re.S), "utf-8")


if __name__ == "__main__":
    main()
