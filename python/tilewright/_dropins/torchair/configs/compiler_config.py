"""`torchair.configs.compiler_config`."""

from tilewright._device.compiler import CompilerConfig

__all__ = ["CompilerConfig"]
