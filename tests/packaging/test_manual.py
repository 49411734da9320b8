"""The manual against the product."""

import argparse
import doctest
import importlib
import os
import re
import sys
from pathlib import Path

import pytest

import tilewright
from tilewright import _cli

ROOT = Path(__file__).parent.parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks_of(text, language):
    return re.findall(rf"```{language}\n(.*?)```", text, re.S)


def test_the_tutorial_gives_the_output_that_it_shows(call, tmp_path):
    text = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")
    (tmp_path / "square.py").write_text(blocks_of(text, "python")[0])
    steps = re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", "".join(blocks_of(text, "console")), re.M)
    assert len(steps) == 10
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    for command, shown in steps:
        output = call("sh", "-c", f"{command} 2>&1", PATH=path).stdout
        assert doctest.OutputChecker().check_output(shown, output, doctest.ELLIPSIS), (command, output)


def test_the_command_reference_has_each_verb_and_option_and_no_other():
    offered = {"--version"}
    for verb in _cli._VERBS:
        parser = argparse.ArgumentParser(add_help=False)
        importlib.import_module(f"tilewright._cli.{verb}").add_arguments(parser)
        offered |= {f"tilewright {verb}", *parser._option_string_actions}
    tables = re.findall(r"^\|.*", (ROOT / "docs" / "commands.md").read_text(encoding="utf-8"), re.M)
    assert set(re.findall(r"tilewright [a-z]+|(?<=[`\[ ])--?[a-z][a-z-]*", "\n".join(tables))) == offered


def test_the_api_page_has_each_public_name():
    table = "".join(re.findall(r"^\|[^|]*", (ROOT / "docs" / "python.md").read_text(encoding="utf-8"), re.M))
    assert set(re.findall(r"`(\w+)", table)) == set(tilewright.__all__) - {"__version__"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.S)
    for path, anchor in re.findall(r"]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
