"""The CANN PyPTO tensor dialect: whole-tensor operations, under `pypto.frontend.jit` or traced in `pypto.function`."""

from tilewright._dialects.tensor import methods

methods.attach()
