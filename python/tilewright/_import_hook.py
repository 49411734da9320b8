"""Finds the drop-in packages ahead of any other copy, and reacts to the import of other modules."""

from __future__ import annotations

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
        self._actions: dict[str, Callable[[], None]] = {}

    def after_import(self, name: str, action: Callable[[], None]) -> None:
        """Calls `action` as soon as the module `name` has loaded, without being the one to load it."""
        if name in sys.modules:
            action()
        else:
            self._actions[name] = action

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name in self.dropins:
            return PathFinder.find_spec(name, [_DROPINS_DIRECTORY])
        if name not in self._actions or name in sys.modules:
            return None
        specs = (other.find_spec(name, path, target) for other in sys.meta_path if other is not self)
        spec = next(filter(None, specs), None)
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _LoaderWithAction(name, spec.loader.path, self._actions[name])
        return spec


class _LoaderWithAction(SourceFileLoader):
    def __init__(self, name: str, path: str, action: Callable[[], None]) -> None:
        super().__init__(name, path)
        self._action = action

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        self._action()


finder = _Finder()
