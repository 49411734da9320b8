"""`tilewright debug` as a user calls it."""

import re
import shutil
import sys
from pathlib import Path

import pytest

from tilewright._cxx import driver

DEBUG = (sys.executable, "-m", "tilewright", "debug")
EXAMPLES = Path(__file__).parents[2] / "examples"

KERNEL = """\
import numpy as np
import pypto.language as pl

@pl.jit
def kernel(x: pl.Tensor[[8, 16], pl.FP32], out: pl.Out[pl.Tensor[[8, 16], pl.FP32]]):
    for block in pl.spmd(4):
        tile = x[block * 2 : block * 2 + 2, :]
        out[block * 2 : block * 2 + 2, :] = pl.sub(pl.exp(tile), tile)
    return out

x = np.random.default_rng(0).random((8, 16), np.float32)
out = np.zeros_like(x)
kernel(x, out)
right, other = np.exp(x) - x, x - np.exp(x)
"""
HARNESS = """\
import torch

def validate_golden(outputs, golden, rtol=1e-5, atol=1e-5, compare_fn=None):
    for name, actual in outputs.items():
        if name in (compare_fn or {}):
            assert compare_fn[name](actual, golden[name], rtol=rtol, atol=atol)[0]
        else:
            assert torch.allclose(actual, golden[name], rtol=rtol, atol=atol)
"""


def test_a_script_that_passes_gets_one_line_and_no_page(call, tmp_path):
    done = call(*DEBUG, "script.py", script=KERNEL + "np.testing.assert_allclose(out, right, 1e-5)\nprint('fine')")
    assert (done.returncode, done.stdout) == (0, "fine\n")
    assert done.stderr == "tilewright: 1 comparison passed, so there is nothing to explain\n"
    assert not (tmp_path / "debug.html").exists()


def test_a_failure_is_explained_and_the_verdict_stands(call, tmp_path):
    ending = "print(np.allclose(other, out))\nnp.testing.assert_allclose(out, other)\n"
    done = call(*DEBUG, "-o", "a folder", "script.py", script=KERNEL + ending)
    assert (done.returncode, done.stdout) == (1, "False\n")
    assert re.findall(r"script.py:(\d+)", done.stderr)[0] == "8"
    assert done.stderr.count("operands of this `sub` swapped") == 2 and "rounding" not in done.stderr
    assert "script.py:15:1: note: the comparison is here" in done.stderr and "Not equal to tolerance" in done.stderr
    assert done.stderr.endswith("tilewright: 2 of 2 comparisons failed; wrote a folder/debug.html\n")
    assert "swapped" in (tmp_path / "a folder" / "debug.html").read_text()


def test_what_cannot_be_explained_says_why_and_changes_nothing(call):
    ending = """
print(np.allclose(out + 1, right))
try:
    np.testing.assert_allclose(out, right[:3])
except AssertionError:
    print("shapes")
"""
    done = call(*DEBUG, "script.py", script=KERNEL + ending)
    assert (done.returncode, done.stdout) == (0, "False\nshapes\n")
    assert "neither tensor is a recent kernel's result" in done.stderr and "not on the values" in done.stderr


def test_torch_and_the_golden_harness(call, tmp_path):
    (tmp_path / "golden").mkdir()
    (tmp_path / "golden" / "validation.py").write_text(HARNESS)
    (tmp_path / "golden" / "__init__.py").write_text("from .validation import validate_golden")
    ending = """
import contextlib, golden, torch
out, other = torch.from_numpy(out).clone(), torch.from_numpy(other)
with contextlib.suppress(AssertionError):
    torch.testing.assert_close({"y": out.double()}, {"y": other.double()})
with contextlib.suppress(AssertionError):
    golden.validate_golden({"y": out}, {"y": other})
golden.validate_golden({"y": out}, {"y": other}, compare_fn={"y": lambda a, b, **_: (bool((a == b).all()), "")})
"""
    done = call(*DEBUG, "script.py", script=KERNEL + ending)
    assert done.returncode == 1 and done.stderr.count("operands of this `sub` swapped") == 3
    assert re.findall(r"script.py:(\d+):\d+: note: the comparison", done.stderr) == ["19", "21", "22"]


@pytest.mark.full
@pytest.mark.skipif(shutil.which("gdb") is None, reason="needs gdb")
@pytest.mark.parametrize(
    ("example", "marker", "commands", "printed"),
    [
        ("cpp/softmax.cpp", "TROWMAX(", "tile scores 0 1\nnext\ntile scores 99", ["8.4147", "pipe_barrier", "32x256"]),
        ("ascendc/axpy.asc", "Muls(", "tile in 0 0\ntile in 1", ["outside the valid box, which is 1x"]),
    ],
)
def test_gdb_stops_at_the_users_lines_and_prints_tiles(call, tmp_path, monkeypatch, example, marker, commands, printed):
    source = EXAMPLES / example
    line = source.read_text().partition(marker)[0].count("\n") + 1
    monkeypatch.setenv("TILEWRIGHT_CACHE", str(tmp_path))
    assert driver.main(["-g", str(source), "-o", str(tmp_path / "program")]) == 0
    done = call(*DEBUG, "--gdb", "./program", stdin=f"break {source.name}:{line}\nrun\n{commands}\n")
    assert [each for each in printed if each not in done.stdout + done.stderr] == []
