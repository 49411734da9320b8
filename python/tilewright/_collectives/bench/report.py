"""The table, the CSV file and the figure."""

from __future__ import annotations

import csv
import importlib.util
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from rich import box
from rich.console import Console
from rich.live import Live
from rich.table import Table

from tilewright._collectives.bench.plan import BACKENDS, Plan
from tilewright._notice import notice

Rows = Sequence[Mapping[str, float]]

_HEADINGS = {
    "size_in_bytes": "Size (B)",
    "bandwidth_gbps": "Bandwidth (GB/s)",
    "messages_per_second": "Messages/s",
    "avg_latency_us": "Latency (us)",
    "min_latency_us": "Min (us)",
    "max_latency_us": "Max (us)",
    "kernel_latency_us": "Kernel (us)",
}


def report(plan: Plan, measurements: Iterable[Mapping[str, float]], directory: Path) -> None:
    """Shows the rows as they come. If the measurements stop early, the rows so far are still saved."""
    console = Console(markup=False, highlight=False, soft_wrap=True)
    console.print(f"# {_title(plan)}\n# {_provenance(plan)}")
    rows: list[Mapping[str, float]] = []
    try:
        with Live(console=console, auto_refresh=False, vertical_overflow="visible") as live:
            for row in measurements:
                rows.append(row)
                live.update(_table(rows), refresh=True)
    finally:
        if not console.is_terminal:
            console.line()
        if rows:
            _write_csv(plan, rows, directory / f"{plan.file_stem}.csv")
            _draw(plan, rows, directory / f"{plan.file_stem}.png")


def _title(plan: Plan) -> str:
    return f"{plan.benchmark}: {plan.ranks} ranks, {plan.dtype}, {BACKENDS[plan.device]} on {plan.device}"


def _provenance(plan: Plan) -> str:
    return f"Measured on the {plan.measured_on}"


def _table(rows: Rows) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for column in rows[0]:
        table.add_column(_HEADINGS[column], justify="right")
    for row in rows:
        table.add_row(*(_cell(column, value) for column, value in row.items()))
    return table


def _cell(column: str, value: float) -> str:
    if column == "bandwidth_gbps":
        return f"{value:.6f}"
    return f"{value:.2f}" if column.endswith("_us") else f"{value:.0f}"


def _write_csv(plan: Plan, rows: Rows, path: Path) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, [*rows[0], "measured_on"], quoting=csv.QUOTE_NONNUMERIC)
        writer.writeheader()
        writer.writerows({**row, "measured_on": plan.measured_on} for row in rows)
    notice(f"wrote {path}")


def _draw(plan: Plan, rows: Rows, path: Path) -> None:
    if importlib.util.find_spec("matplotlib") is None:
        notice("the figure needs matplotlib: pip install 'tilewright[plot]'")
        return
    from matplotlib.figure import Figure

    main = "bandwidth_gbps" if plan.measures_bandwidth else "avg_latency_us"
    series = {BACKENDS[plan.device]: main, **({"kernel": "kernel_latency_us"} if plan.kernel else {})}
    figure = Figure(figsize=(8, 5), layout="constrained")
    axes = figure.subplots()
    # Sizes double, so evenly spaced labels make a logarithmic axis that also has room for 0.
    labels = [_size_label(int(row["size_in_bytes"])) for row in rows]
    for label, column in series.items():
        axes.plot(labels, [row[column] for row in rows], marker="o", label=label)
    axes.set(title=f"{_title(plan)}\n{_provenance(plan)}", xlabel="Message size (bytes)", ylabel=_HEADINGS[main])
    if not plan.measures_bandwidth:
        axes.set_yscale("log")
    axes.tick_params(axis="x", labelrotation=45)
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, dpi=120)
    notice(f"wrote {path}")


def _size_label(size: int) -> str:
    for suffix, unit in (("M", 1 << 20), ("K", 1 << 10)):
        if size and size % unit == 0:
            return f"{size // unit}{suffix}"
    return str(size)
