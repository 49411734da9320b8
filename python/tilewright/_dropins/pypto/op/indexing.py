"""Gathers and scatters."""

from tilewright._dialects.tensor.indexed import (
    gather,
    index_add,
    index_add_,
    index_add__ub,
    index_add_ub,
    index_put_,
    index_select,
    scatter,
    scatter_,
    scatter_update,
)
from tilewright._dialects.tensor.movement import gathermask
