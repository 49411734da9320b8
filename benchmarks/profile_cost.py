"""How long `profile` takes, and what its report costs to keep and to open. These are host times."""

import json
import runpy
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness import Row, median_seconds, time_limit

import tilewright

TITLE = "The profiler"
PRODUCTS = runpy.run_path(str(Path(__file__).parents[1] / "calibration" / "products.py"))


def profile_gemm(size: int, output: Path) -> int:
    """Compiles, models and writes all three files. Gives about how many spans they hold."""
    tiling = PRODUCTS["Tiling"](128, 256, 256, 64)
    plan = PRODUCTS["dealt"](PRODUCTS["tiles_of"](size, size, tiling, 4), 24)
    a, b = np.zeros((2, size, size), np.float16)
    with tilewright.profile(values=False, output=output):
        kernel = PRODUCTS["matmul"](size, size, size, tiling, plan, "float16", "float16", "A3")
        kernel(a, b, plan, np.empty_like(a))
    (summary,) = json.loads((output / "summary.json").read_text())["kernels"]
    assert summary["roofline_us"] < summary["modelled_us"] and not summary["caveats"]
    return size // 128 * (size // 256) * (size // 256) * 14


def seconds_to_open(report: Path) -> float:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        started = time.perf_counter()
        page.goto(report.as_uri())
        page.wait_for_selector("body[data-ready]")
        return time.perf_counter() - started


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as directory:
        output = Path(directory)
        (seconds,) = median_seconds(lambda: profile_gemm(6144, output))
        yield time_limit("GEMM 6144³ with `--no-values`, from source to the three files", seconds, 2)
        work = f"Report of {profile_gemm(8704, output) / 1e6:.1f} million events"
        megabytes = (output / "report.html").stat().st_size / 1e6
        yield Row(work, f"{megabytes:.1f} MB", "", f"{megabytes:.1f} MB", "at most 20 MB", megabytes <= 20)
        yield time_limit("Opening it in headless Chromium", seconds_to_open(output / "report.html"), 3)
