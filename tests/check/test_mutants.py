"""Deletes the flags, barriers and dependences of our examples, and holds the checker to what shuffling shows."""

import contextlib
import re
import runpy
from pathlib import Path

import pytest
import torch

import tilewright
from tilewright import _settings

EXAMPLES = Path(__file__).parents[2] / "examples"
HAND_ORDERED = ["tilelang/double_buffer.py", "tilelang/cube_to_vector.py", "pl/task_edges.py"]
ORDERING = re.compile(r"(T\.(set|wait)_(cross_)?flag|T\.\w*barrier\w*|(?<=  )hand_over)\(.*\)|, deps=\[\w+\]")
SEEDS = range(8)


def deletions(source):
    """Each piece of ordering alone, and each flag's sets and waits together, which leaves no count to give it away."""
    found = list(ORDERING.finditer(source))
    flags = {}
    for each in found:
        if "_flag" in each[0]:
            name = re.search(r"(\w+)\)", each[0])[1] if "cross" in each[0] else each[0].partition("(")[2]
            flags.setdefault(name, []).append(each)
    return [[each] for each in found] + list(flags.values())


def without(source, pieces):
    for piece in reversed(pieces):
        source = source[: piece.start()] + ("" if "deps" in piece[0] else "pass") + source[piece.end() :]
    return source


def passes(path, **settings):
    torch.manual_seed(0)
    try:
        with _settings.override(poison=True, **settings):
            runpy.run_path(str(path), run_name="__main__")
    except (AssertionError, tilewright.KernelError):
        return False
    return True


def errors_in(path):
    with tilewright.check() as findings, contextlib.suppress(AssertionError, tilewright.KernelError):
        runpy.run_path(str(path), run_name="__main__")
    return [each for each in findings if each.severity == "error"]


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("[pt]*/*.py")), ids=lambda path: path.stem)
def test_examples_check_clean_and_survive_shuffling(path):
    if "torch.distributed" in path.read_text() or "distributed as" in path.read_text():
        pytest.skip("it starts ranks of its own")
    for lowered in (False, True):
        with _settings.override(lowered=lowered), tilewright.check() as findings:
            runpy.run_path(str(path), run_name="__main__")
        assert findings == []
        assert passes(path, shuffle=1, lowered=lowered)


@pytest.mark.parametrize("name", HAND_ORDERED)
def test_a_mutant_is_reported_if_shuffling_breaks_it(name, tmp_path):
    source = (EXAMPLES / name).read_text().replace("250", "50").replace("1024", "64")
    broken = 0
    for number, pieces in enumerate(deletions(source)):
        path = tmp_path / f"mutant_{number}.py"
        path.write_text(without(source, pieces))
        if all(passes(path, shuffle=seed) for seed in SEEDS):
            continue
        broken += 1
        lines = [source[: piece.start()].count("\n") + 1 for piece in pieces]
        errors = errors_in(path)
        assert errors, f"nothing is reported without lines {lines}"
        # A finding shows an access next to what was deleted, or else the flag that lost its partner.
        shown = {line for each in errors for line in (each.line, *(line for _, line in each.related))}
        is_in_macro = "source" in pieces[0][0]
        is_flag = any(each.kind in ("deadlock", "flag-misuse") for each in errors)
        assert is_flag or is_in_macro or min(abs(a - b) for a in shown for b in lines) <= 2
    assert broken >= 3
