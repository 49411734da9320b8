"""Changes of layout and dtype."""

from tilewright._dialects.tensor.elementwise import cast
from tilewright._dialects.tensor.movement import expand_clone, pack, permute, transpose, unpack
