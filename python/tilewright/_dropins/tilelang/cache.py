"""The switches of the vendor's disk cache. Compiling takes milliseconds here, so nothing is ever stored."""

from os import PathLike
from pathlib import Path

from tilewright._dialects.tilelang.kernel import JITKernel

cached = JITKernel

_enabled = True
_directory = Path("~/.tilelang/cache").expanduser()


def enable_cache() -> None:
    global _enabled
    _enabled = True


def disable_cache() -> None:
    global _enabled
    _enabled = False


def is_cache_enabled() -> bool:
    return _enabled


def get_cache_dir() -> Path:
    return _directory


def set_cache_dir(cache_dir: str | PathLike[str]) -> None:
    global _directory
    _directory = Path(cache_dir)


def clear_cache() -> None:
    """There is nothing to remove."""
