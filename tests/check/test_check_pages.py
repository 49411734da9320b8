"""Runs the wrong and the right kernel of each page under docs/check."""

import contextlib
import re
import runpy
from pathlib import Path

import pytest

import tilewright

PAGES = sorted(path for path in (Path(__file__).parents[2] / "docs" / "check").glob("*.md") if path.stem != "README")


def kernels_of(page):
    wrong, change = re.findall(r"```\w+\n(.*?)```", page.read_text(encoding="utf-8"), re.S)
    before, after = ("".join(line[1:] for line in change.splitlines(True) if line[0] != sign) for sign in "+-")
    assert wrong.count(before) == 1
    return wrong, wrong.replace(before, after)


def run(source, path):
    path.write_text(source)
    runpy.run_path(str(path))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_wrong_kernel_is_reported_at_its_line(page, tmp_path):
    wrong, _ = kernels_of(page)
    with contextlib.suppress(tilewright.KernelError), tilewright.check() as findings:
        run(wrong, tmp_path / "wrong.py")
    line = wrong[: wrong.index("# reported here")].count("\n") + 1
    assert {each.kind for each in findings} == {page.stem}
    assert (findings[0].file, findings[0].line) == (str(tmp_path / "wrong.py"), line)
    assert findings[0].hint


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_right_kernel_has_no_findings(page, tmp_path):
    with tilewright.check() as findings:
        run(kernels_of(page)[1], tmp_path / "right.py")
    assert findings == []
