"""Runs Ascend kernels on any CPU."""

from tilewright._install import install

__all__ = ["Finding", "KernelError", "__version__", "check", "install", "load"]
__version__ = "0.1.0"

# Every Python process under the launcher imports this module, so it loads neither `typing` nor the core.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from tilewright._check import Finding, check
    from tilewright._errors import KernelError
    from tilewright._loading import load
else:

    def __getattr__(name: str) -> object:
        if name == "load":
            from tilewright._loading import load

            return load
        if name in ("Finding", "check"):
            from tilewright import _check

            return getattr(_check, name)
        if name != "KernelError":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from tilewright._errors import KernelError

        return KernelError
