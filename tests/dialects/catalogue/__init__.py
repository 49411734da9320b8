"""A test case for each documented name. The tests run them, and the reference pages are made from them."""

from catalogue import pl_operations, pl_programs, tensor_host, tensor_operations, tilelang_kernels, tilelang_tile
from catalogue.cases import PL, TENSOR, TILELANG

__all__ = ["pl_operations", "pl_programs", "tensor_host", "tensor_operations", "tilelang_kernels", "tilelang_tile"]

CATALOGUES = [PL, TENSOR, TILELANG]
