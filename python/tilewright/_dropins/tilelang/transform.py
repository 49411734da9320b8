"""The keys of `pass_configs`."""

from tilewright._dialects.tilelang.options import PassConfigKey

__all__ = ["PassConfigKey"]
