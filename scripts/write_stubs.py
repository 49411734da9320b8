"""Writes a stub package, such as `pypto-stubs`, for each drop-in, so that editors complete the dialects.

The drop-ins are not on an editor's path, and fill their namespaces from tables, so the stubs come from importing them.
The wheel's build runs this as `write_stubs.py FOLDER_OF_THE_CORE DESTINATION`.
"""

import importlib
import inspect
import pkgutil
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

# The others import torch, which a build does not have.
PACKAGES = ("pypto", "tilelang")


def modules_of(name: str) -> Iterator[ModuleType]:
    package = importlib.import_module(name)
    yield package
    for found in pkgutil.walk_packages(package.__path__, f"{name}."):
        yield importlib.import_module(found.name)


def home_of(value: object) -> tuple[str, str] | None:
    """The module whose source defines the class or function, and its name there."""
    module, name = getattr(value, "__module__", ""), getattr(value, "__qualname__", "")
    return (module, name) if getattr(sys.modules.get(module), name, None) is value else None


def bare_signature(function: object) -> str:
    class Elided:
        def __repr__(self) -> str:
            return "..."

    parameters = [
        each.replace(annotation=each.empty, default=each.empty if each.default is each.empty else Elided())
        for each in inspect.signature(function).parameters.values()
    ]
    return str(inspect.Signature(parameters))


def declaration(name: str, value: object) -> str:
    if isinstance(value, ModuleType):
        parent, _, last = value.__name__.rpartition(".")
        return f"from {parent} import {last} as {name}" if parent else f"import {last} as {name}"
    if (inspect.isclass(value) or inspect.isfunction(value)) and (home := home_of(value)):
        return f"from {home[0]} import {home[1]} as {name}"
    if inspect.isfunction(value):
        return f"def {name}{bare_signature(value)} -> _Any:\n    {value.__doc__ or ''!r}"
    if home := home_of(type(value)):
        return f"from {home[0]} import {home[1]} as _{name}_type\n{name}: _{name}_type"
    return f"{name}: _Any"


def stub_of(module: ModuleType) -> str:
    names = sorted(name for name in vars(module) if not name.startswith("_") and name != "annotations")
    declarations = [declaration(name, getattr(module, name)) for name in names]
    return "\n".join(
        [repr(module.__doc__ or ""), "from typing import Any as _Any", *declarations, f"__all__ = {names}\n"]
    )


def main(core_folder: str, destination: str) -> None:
    sys.path.insert(0, str(Path(__file__).parent.parent / "python"))
    import tilewright

    tilewright.__path__.insert(0, core_folder)
    tilewright.install()
    for package in PACKAGES:
        for module in list(modules_of(package)):
            parts = [f"{package}-stubs", *module.__name__.split(".")[1:], *["__init__"] * hasattr(module, "__path__")]
            path = Path(destination, *parts).with_suffix(".pyi")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(stub_of(module), encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
