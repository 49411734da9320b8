"""The `hccl` backend of `torch.distributed`, and the benchmarks that measure it."""
