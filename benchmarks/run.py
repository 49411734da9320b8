"""Runs the benchmarks. With no suite named, it runs them all and writes the table and chart of docs/performance.md.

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
from matplotlib import rc_context  # noqa: E402
from matplotlib.figure import Figure  # noqa: E402

from tilewright import _core, _settings  # noqa: E402

HERE = Path(__file__).parent
PAGE = HERE.parent / "docs" / "performance.md"
CHART = PAGE.with_suffix(".svg")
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


def draw(rows: list[Row], path: Path) -> None:
    """One bar for each row that compares speeds, with a tick at its target."""
    bars = [(row, *row.speeds) for row in reversed(rows) if row.speeds]
    figure = Figure(figsize=(9, 1 + 0.26 * len(bars)), layout="constrained")
    axes = figure.subplots()
    for place, (row, speed, target) in enumerate(bars):
        axes.barh(place, speed, height=0.7, color="#4878a8" if row.met else "#d98c4a")
        axes.vlines(target, place - 0.45, place + 0.45, color="black")
        axes.annotate(f"{speed:.2f}", (max(speed, target), place), (4, 0), textcoords="offset points", va="center")
    axes.set_xscale("log", base=2)
    axes.set_xlim(left=0.25)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_xlabel("Speed on the host CPU, as a multiple of the peer's. A tick marks the target")
    axes.set_yticks(range(len(bars)), [row.work.replace("`", "") for row, _, _ in bars])
    axes.margins(y=0.01)
    axes.spines[["top", "right"]].set_visible(False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "tilewright"}):
        figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"one of: {', '.join(SUITES)}")
    chosen = parser.parse_args().suites
    if unknown := set(chosen) - set(SUITES):
        parser.error(f"there is no suite {', '.join(unknown)}")
    busy = busy_cores()
    lines = [machine()]
    rows = []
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
                rows.append(row)
                lines.append(line(row))
                print(lines[-1], flush=True)
    if busy > MAX_BUSY_CORES:
        print(f"Other processes kept {busy:.1f} cores busy, so these figures are not saved.", file=sys.stderr)
    elif not chosen:
        draw(rows, CHART)
        picture = f"![Each kernel's speed beside its peer and its target]({CHART.name})\n"
        table = "\n".join(["<!-- table -->", picture, *lines, "<!-- end of table -->"])
        page = PAGE.read_text(encoding="utf-8")
        PAGE.write_text(re.sub(r"<!-- table -->.*<!-- end of table -->", lambda _: table, page, flags=re.S), "utf-8")


if __name__ == "__main__":
    main()
