"""Comparing and sorting."""

from tilewright._dialects.tensor.elementwise import eq, ge, greater, gt, le, lt, ne
from tilewright._dialects.tensor.reductions import argsort, mrgsort, sort32, topk
