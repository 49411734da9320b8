"""Row and column reductions."""

from tilewright._dialects.tilelang.reductions import reduce as reduce
from tilewright._dialects.tilelang.reductions import reduce_max as reduce_max
from tilewright._dialects.tilelang.reductions import reduce_min as reduce_min
from tilewright._dialects.tilelang.reductions import reduce_sum as reduce_sum
