"""OSU-style benchmarks. They use only `torch.distributed`, so they measure real cards as well as simulated ones."""
