"""The `torch_npu.npu_*` operators.

Scripts use them as references for their kernels, so they are plain torch and never touch our engine.
"""

import torch

from tilewright._device.operators import layout

_OPERATORS = (layout.npu_format_cast,)


def register(library: torch.library.Library) -> None:
    """Defines `torch.ops.npu`. As composites, the operators get autograd and fake tensors from torch."""
    for operator in _OPERATORS:
        library.define(operator.__name__ + torch.library.infer_schema(operator, mutates_args=()))
        library.impl(operator.__name__, operator, "CompositeImplicitAutograd")
