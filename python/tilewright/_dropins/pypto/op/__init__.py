"""The tensor dialect's operations."""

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
