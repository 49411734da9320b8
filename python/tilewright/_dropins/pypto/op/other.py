"""Selection and padding."""

from tilewright._dialects.tensor.elementwise import expand_exp_dif, where
from tilewright._dialects.tensor.indexed import one_hot
from tilewright._dialects.tensor.movement import fillpad, pad
