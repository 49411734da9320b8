"""Finds the drop-in packages ahead of any other copy, and reacts to the import of other modules."""

from __future__ import annotations

import atexit
import gc
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from types import ModuleType

_DROPINS_DIRECTORY = os.path.join(os.path.dirname(__file__), "_dropins")


class _Finder:
    """An entry for the front of `sys.meta_path`."""

    def __init__(self) -> None:
        self.dropins = sorted(name for name in os.listdir(_DROPINS_DIRECTORY) if not name.startswith("_"))
        self._actions: dict[str, list[Callable[[], None]]] = {}

    def after_import(self, name: str, action: Callable[[], None]) -> None:
        """Calls `action` as soon as the module `name` has loaded, without being the one to load it."""
        if name in sys.modules:
            action()
        else:
            self._actions.setdefault(name, []).append(action)

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name in self.dropins:
            return _dropin_spec(name, [_DROPINS_DIRECTORY])
        if path is not None and name.partition(".")[0] in self.dropins:
            spec = _dropin_spec(name, path)
            # `importlib.util.find_spec` only asks, and must be told None.
            if spec is None and sys._getframe(2).f_code.co_name == "_find_and_load_unlocked":
                raise _not_found(name, path)
            return spec
        if name not in self._actions or name in sys.modules:
            return None
        specs = (other.find_spec(name, path, target) for other in sys.meta_path if other is not self)
        spec = next(filter(None, specs), None)
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _LoaderWithAction(name, spec.loader.path, self._actions[name])
        return spec


def _dropin_spec(name: str, path: Sequence[str]) -> ModuleSpec | None:
    """Each module ends up with a `__path__`. Without one, Python refuses its submodules before it asks any finder."""
    spec = PathFinder.find_spec(name, path)
    if spec and isinstance(spec.loader, SourceFileLoader):
        spec.loader = _LoaderWithAction(
            name, spec.loader.path, [lambda: vars(sys.modules[name]).setdefault("__path__", [])]
        )
    return spec


def _not_found(name: str, path: Sequence[str]) -> Exception:
    import pkgutil

    from tilewright._errors import also_caught_as, caller_location, did_you_mean

    parent, _, child = name.rpartition(".")
    hint = did_you_mean(child, [each.name for each in pkgutil.iter_modules(path)])
    error = also_caught_as(ModuleNotFoundError)(
        f"Tilewright's `{parent}` has no module `{child}`",
        hint or "it has what kernels and their launches need, and not the parts of the vendor's compiler",
        caller_location(),
    )
    assert isinstance(error, ModuleNotFoundError)
    error.name = name
    return error


class _LoaderWithAction(SourceFileLoader):
    def __init__(self, name: str, path: str, actions: Sequence[Callable[[], object]]) -> None:
        super().__init__(name, path)
        self._actions = actions

    def exec_module(self, module: ModuleType) -> None:
        if self.name == "torch" and gc.isenabled():
            self._exec_uncollected(module)
        else:
            super().exec_module(module)
        for action in self._actions:
            action()

    def _exec_uncollected(self, module: ModuleType) -> None:
        """torch makes so many lasting objects that looking for garbage among them takes a tenth of a short script."""
        gc.disable()
        try:
            super().exec_module(module)
        finally:
            gc.enable()
        gc.freeze()
        # What is frozen would not be finalised, and a script's unclosed file would lose its last lines.
        atexit.register(gc.unfreeze)


finder = _Finder()
