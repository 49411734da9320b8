"""Views, stores and scalar extremes."""

from tilewright._dialects.tensor.movement import assemble, atomic_add, clone, reshape, unsqueeze, view
from tilewright._dialects.tensor.primitives import op_wrapper
from tilewright._dialects.tensor.scalar import larger as max
from tilewright._dialects.tensor.scalar import smaller as min
