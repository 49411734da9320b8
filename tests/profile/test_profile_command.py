import bisect
import itertools
import json
import subprocess
import sys
from collections import defaultdict

import pytest

KERNEL = """
import os, sys
import numpy as np
import pypto.language as pl

@pl.jit
def twice(x: pl.Tensor, out: pl.Out[pl.Tensor]):
    for block in pl.spmd(4):
        for row in pl.range(block * 8, block * 8 + 8, 2):
            out[row : row + 2, 0:64] = pl.mul(x[row : row + 2, 0:64], 2.0)

def launch(rows=32):
    x, out = np.ones((rows, 64), np.float32), np.zeros((rows, 64), np.float32)
    twice(x, out)
    return out[0, 0]
"""


def profile(directory, script, *options):
    (directory / "my script.py").write_text(script, encoding="utf-8")
    command = [sys.executable, "-m", "tilewright", "profile", "-o", "out", *options, "my script.py"]
    return subprocess.run(command, cwd=directory, capture_output=True, text=True, timeout=120)


def read(directory, name):
    return json.loads((directory / "out" / name).read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def forked(tmp_path_factory):
    """A script that launches before and after a fork, and then fails."""
    directory = tmp_path_factory.mktemp("forked")
    script = "print(launch())\nif os.fork() == 0:\n    launch(), launch(48)\n    os._exit(0)\nos.wait()\nsys.exit(7)\n"
    return directory, profile(directory, KERNEL + script)


def test_a_script_that_fails_gets_a_report_of_every_process(forked):
    directory, result = forked
    assert (result.returncode, result.stdout) == (7, "2.0\n")
    assert "modelled, not measured" in result.stderr and "the script failed" in result.stderr
    summary = read(directory, "summary.json")
    assert summary["version"] == 1
    assert sorted((each["name"], each["launches"]) for each in summary["kernels"]) == [("twice", 1), ("twice", 2)]
    assert all(each["modelled_us"] > each["roofline_us"] > 0 for each in summary["kernels"])
    assert {path.name for path in (directory / "out").iterdir()} == {"report.html", "summary.json", "trace.json"}


def test_the_trace_keeps_the_rules_of_its_format(forked):
    """Perfetto drops slices that overlap on a thread, and a flow whose ends lie in no slice."""
    events = read(forked[0], "trace.json")["traceEvents"]
    slices, flows, names = defaultdict(list), defaultdict(dict), defaultdict(set)
    for event in events:
        assert isinstance(event["name"], str) and type(event["pid"]) is type(event["tid"]) is int
        thread = event["pid"], event["tid"]
        if event["ph"] == "X":
            assert event["ts"] >= 0 <= event["dur"]
            slices[thread].append((round(1e3 * event["ts"]), round(1e3 * (event["ts"] + event["dur"]))))
        elif event["ph"] == "M":
            names[event["name"]].add(event["args"].get("name"))
        else:
            assert event["ph"] not in flows[event["id"]] and event.get("bp") == {"s": None, "f": "e"}[event["ph"]]
            flows[event["id"]][event["ph"]] = round(1e3 * event["ts"]), thread
    assert names["thread_name"] == {"MTE2", "V", "MTE3"} and "vector 3" in names["process_name"]
    for spans in slices.values():
        spans.sort()
        assert all(first[1] <= second[0] for first, second in itertools.pairwise(spans))
    assert len(flows) >= 64
    for ends in flows.values():
        assert ends["s"] < ends["f"] and ends["s"][1] != ends["f"][1]
        for time, thread in ends.values():
            start, end = slices[thread][bisect.bisect(slices[thread], (time, float("inf"))) - 1]
            assert start <= time < end


def test_no_values_skips_the_arithmetic_and_keeps_the_time(tmp_path, forked):
    result = profile(tmp_path, KERNEL + "print(launch(), launch())", "--no-values")
    assert (result.returncode, result.stdout) == (0, "0.0 0.0\n")
    (kernel,) = read(tmp_path, "summary.json")["kernels"]
    assert kernel["modelled_us"] == read(forked[0], "summary.json")["kernels"][0]["modelled_us"]


def test_a_script_that_launches_nothing_says_so(tmp_path):
    result = profile(tmp_path, "pass")
    assert result.returncode == 0 and "launched no kernel" in result.stderr
    assert read(tmp_path, "summary.json")["kernels"] == []


def test_an_output_that_cannot_be_written_is_refused_before_the_script_runs(tmp_path):
    (tmp_path / "out").write_text("mine")
    result = profile(tmp_path, "print('ran')")
    assert (result.returncode, result.stdout) == (2, "") and "-o cannot write" in result.stderr
    assert (tmp_path / "out").read_text() == "mine"
