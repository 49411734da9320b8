"""The stub packages that the wheel carries for editors."""

import ast
import inspect
import subprocess
import sys
from pathlib import Path

import pypto.language as pl
import pytest
import tilelang.language as T

from tilewright import _core

SCRIPT = Path(__file__).parent.parent.parent / "scripts" / "write_stubs.py"


@pytest.fixture(scope="module")
def stubs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stubs")
    # -S leaves out every installed package, as an isolated build does.
    subprocess.run([sys.executable, "-I", "-S", SCRIPT, Path(_core.__file__).parent, folder], check=True)
    return folder


def test_they_add_nothing_that_can_be_imported(stubs):
    assert sorted(path.name for path in stubs.iterdir()) == ["pypto-stubs", "tilelang-stubs"]


@pytest.mark.parametrize(("module", "package"), [(pl, "pypto-stubs"), (T, "tilelang-stubs")])
def test_every_name_is_declared_with_its_parameters(stubs, module, package):
    declared = {}
    for statement in ast.parse((stubs / package / "language" / "__init__.pyi").read_text()).body:
        exec(compile(ast.Module([statement], []), "stub", "exec"), declared)
    names = {name for name in vars(module) if not name.startswith("_")} - {"annotations"}
    assert names <= {*declared, *declared["__annotations__"]}
    assert set(declared["__all__"]) == names
    assert list(inspect.signature(declared["exp"]).parameters) == list(inspect.signature(module.exp).parameters)
