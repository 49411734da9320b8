"""Scripts as users save them, and folders that cannot be written."""

import re
import sys

import pytest
from rich.cells import cell_len

TILEWRIGHT = [sys.executable, "-m", "tilewright"]
SCRIPT = """\
# 向量加法
import sys

import numpy as np
import pypto.language as pl

@pl.jit
def 加法(左: pl.Tensor, 右: pl.Tensor, 和: pl.Out[pl.Tensor]):
    with pl.at(level=pl.Level.CORE_GROUP):
        和[:, :] = pl.add(左, 右)  # 逐元素

out = np.zeros((8, 64), np.float32)
加法(out + 1, out + 2, out)
print(out.sum())
if sys.argv[1:]:
    加法(out, np.zeros((8, 32), np.float32), out)
"""
FORMS = {
    "clean": SCRIPT.encode(),
    "CRLF and BOM": SCRIPT.replace("\n", "\r\n").encode("utf-8-sig"),
    "tabs": SCRIPT.replace("    ", "\t").encode(),
    "GBK": ("# coding: gbk\n" + SCRIPT.replace("sys\n\n", "sys\n", 1)).encode("gbk"),
}


@pytest.fixture
def saved(tmp_path):
    def save(form="clean"):
        path = tmp_path / "my 算子" / "kernel one.py"
        path.parent.mkdir()
        path.write_bytes(FORMS[form])
        return path

    return save


@pytest.mark.parametrize("form", FORMS)
def test_each_form_runs_alike_and_has_its_carets_in_place(call, saved, form):
    result = call(*TILEWRIGHT, "run", saved(form), "then fail")
    assert result.stdout == "1536.0\n"
    source, carets = re.search(r"kernel one.py:10:\d+: error: .*\n(.*)\n(.*)", result.stderr).groups()
    assert cell_len(source[: source.index("pl.add")]) == carets.index("^")
    assert carets.count("~") + 1 == cell_len("pl.add(左, 右)")


def test_a_full_disk_is_named_without_a_traceback(call, saved):
    result = call(*TILEWRIGHT, "check", "--json", "/dev/full", saved())
    assert result.returncode == 2
    assert "No space left on device\nhint:" in result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize(
    ("verb", "status"), [(["run"], 0), (["check"], 0), (["check", "--json", "findings.json"], 2), (["emit"], 2)]
)
def test_a_read_only_folder_stops_only_what_must_write_there(call, saved, verb, status):
    # Not even root can write in /proc.
    result = call("env", "-C", "/proc", *TILEWRIGHT, *verb, saved())
    assert result.returncode == status
    assert "Traceback" not in result.stderr
