"""Operations made for particular models."""

from tilewright._dialects.tensor.distributed import shmem_get as shmem_load
from tilewright._dialects.tensor.distributed import shmem_put as shmem_store
from tilewright._dialects.tensor.indexed import gather_in_l1, gather_in_ub
from tilewright._dialects.tensor.layers import online_softmax, online_softmax_update
from tilewright._dialects.tensor.matrices import transposed_batchmatmul
from tilewright._dialects.tensor.options import get_operation_options, set_operation_options
from tilewright._dialects.tensor.primitives import nop
