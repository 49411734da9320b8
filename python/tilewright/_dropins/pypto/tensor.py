"""Tensors and their annotations."""

from tilewright._dialects.tensor.distributed import ShmemTensor
from tilewright._dialects.tensor.tensor import Tensor, TensorAnnotation
