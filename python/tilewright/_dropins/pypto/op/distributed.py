"""Symmetric tensors and signals, for kernels that run on the ranks of a process group."""

from tilewright._dialects.tensor.distributed import (
    create_shmem_signal,
    create_shmem_tensor,
    my_symbolic_pe,
    shmem_barrier_all,
    shmem_clear_data,
    shmem_clear_signal,
    shmem_get,
    shmem_put,
    shmem_signal,
    shmem_view,
    shmem_wait_until,
)
