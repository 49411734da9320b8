"""The tensor dialect's operations."""

from tilewright._dialects.keywords import also_named as _also_named

from . import distributed
from .comparison import *
from .conv import *
from .creation import *
from .indexing import *
from .joining import *
from .math import *
from .matmul import *
from .mutating import *
from .other import *
from .quantization import *
from .random import *
from .reduction import *
from .verify import *

# Upstream's code does not call these operands `input` and `other`, as its manual does.
_KEYWORDS = {
    "input_tensor": "add sub mul permute",
    "self": "hypot bitwise_and bitwise_not atan sin cos erf asin acos isfinite isnan cbrt ceil_div "
    "prelu prod gathermask pack unpack",
    "a": "sign signbit tanh abs reciprocal relu neg",
    "x": "tan",
    "other": "lrelu",
    "input1 input2": "bitwise_or",
    "first second": "bitwise_xor",
}
globals().update(
    {
        name: _also_named(globals()[name], *keywords.split())
        for keywords, names in _KEYWORDS.items()
        for name in names.split()
    }
)
