"""A mixture-of-experts layer across ranks: dispatch, the experts, and combine.

    tilewright run moe.py --ranks 8 [--int8] [--graph]

For two hosts, run this on the first, whose address it names, and the same with `--host 1` on the second:

    tilewright run --multi-host moe.py --ranks 8 --hosts 2 --host 0 --address tcp://HOST:PORT

Each rank checks its output against torch, and prints a digest of its bits.
"""

import argparse
import hashlib
import multiprocessing
import sys

import kernels
import shmem
import torch
from kernels import RECORD, Sizes


class Layer:
    """One rank's part of the layer."""

    def __init__(self, sizes, rank, up, down):
        def symmetric(dtype, *shape):
            return shmem.aclshmem_create_tensor(shape, dtype=dtype, device_id=torch.npu.current_device()).zero_()

        lanes, slots, inner = sizes.lanes, sizes.tokens * sizes.top_k, up.shape[-1]
        self.inbox = [
            symmetric(getattr(torch, sizes.wire_dtype), lanes * sizes.tokens, sizes.hidden),
            symmetric(torch.float32, lanes, sizes.tokens),
            symmetric(torch.int32, lanes, sizes.tokens),
            symmetric(torch.int32, 2 * lanes, RECORD),
        ]
        self.returns = [symmetric(torch.bfloat16, slots, sizes.hidden), symmetric(torch.int32, slots, RECORD)]
        own = slice(rank * sizes.experts, (rank + 1) * sizes.experts)
        self.up, self.down = up[own].npu(), down[own].npu()
        self.step = torch.zeros(1, dtype=torch.int32).npu()
        self.dispatch = kernels.dispatch(sizes, rank)
        self.project_up = kernels.grouped_matmul(sizes, sizes.hidden, inner, True)
        self.project_down = kernels.grouped_matmul(sizes, inner, sizes.hidden, False)
        self.combine = kernels.combine(sizes)

    def __call__(self, x, choices, gates):
        self.step += 1
        grouped, origins, counts = self.dispatch(self.step, x, choices, *self.inbox)
        results = self.project_down(counts, self.project_up(counts, grouped, self.up), self.down)
        return self.combine(self.step, results, origins, counts, gates, *self.returns)

    def free(self):
        for tensor in (*self.inbox, *self.returns):
            shmem.aclshmem_free_tensor(tensor)


def captured(layer, example):
    """The layer as a graph, which is replayed for each new input."""
    held = [tensor.npu() for tensor in example]
    graph = torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        y = layer(*held)

    def replay(*inputs):
        for target, source in zip(held, inputs, strict=True):
            target.copy_(source)
        graph.replay()
        return y

    return replay


def routed_tokens(sizes, random):
    x = torch.randn(sizes.tokens, sizes.hidden, generator=random).bfloat16()
    scores, choices = torch.randn(sizes.tokens, sizes.lanes, generator=random).topk(sizes.top_k)
    return x, choices.int().flatten(), scores.softmax(-1).flatten()


def reference(x, choices, gates, up, down):
    y = torch.zeros(x.shape)
    top_k = len(choices) // len(x)
    for slot, expert in enumerate(choices):
        inner = (x[slot // top_k].float() @ up[expert].float()).relu()
        y[slot // top_k] += gates[slot] * (inner @ down[expert].float())
    return y


def run_rank(rank, options):
    torch.npu.set_device(rank % torch.npu.device_count())
    attributes = shmem.InitAttr()
    attributes.my_rank, attributes.n_ranks, attributes.ip_port = rank, options.ranks, options.address
    attributes.local_mem_size = 1 << 30
    attributes.option_attr.data_op_engine_type = shmem.OpEngineType.MTE
    if shmem.set_conf_store_tls(False, "") != 0 or shmem.aclshmem_init(attributes) != 0:
        sys.exit(f"rank {rank} could not initialise shmem")

    sizes = Sizes(options.ranks, options.experts, options.tokens, options.top_k, options.hidden, options.int8)
    random = torch.Generator().manual_seed(0)
    up = (torch.randn(sizes.lanes, sizes.hidden, options.inner, generator=random) / sizes.hidden**0.5).bfloat16()
    down = (torch.randn(sizes.lanes, options.inner, sizes.hidden, generator=random) / options.inner**0.5).bfloat16()
    random.manual_seed(1 + rank)
    batches = [routed_tokens(sizes, random) for _ in range(options.steps)]

    layer = Layer(sizes, rank, up, down)
    forward = captured(layer, batches[0]) if options.graph else layer
    digest = hashlib.sha256()
    for batch in batches:
        y = forward(*(tensor.npu() for tensor in batch)).cpu()
        if not torch.allclose(y.float(), reference(*batch, up, down), rtol=0.02, atol=0.05 if options.int8 else 0.02):
            sys.exit(f"rank {rank} does not match torch")
        digest.update(y.view(torch.int16).numpy().tobytes())
    layer.free()
    shmem.aclshmem_finialize()
    sys.stdout.write(f"rank {rank} matches torch, digest {digest.hexdigest()[:16]}\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--ranks", type=int, default=4, help="on all hosts together")
    parser.add_argument("--experts", type=int, default=2, help="on each rank")
    parser.add_argument("--tokens", type=int, default=32, help="on each rank")
    parser.add_argument("--top-k", type=int, default=2, help="experts for each token")
    parser.add_argument("--hidden", type=int, default=256, help="values in a token")
    parser.add_argument("--inner", type=int, default=128, help="width of an expert")
    parser.add_argument("--steps", type=int, default=3, help="batches to run")
    parser.add_argument("--int8", action="store_true", help="quantise tokens for dispatch")
    parser.add_argument("--graph", action="store_true", help="capture one step, and replay it")
    parser.add_argument("--hosts", type=int, default=1)
    parser.add_argument("--host", type=int, default=0, help="which of them this is")
    parser.add_argument("--address", default="tcp://127.0.0.1:8666", help="where the ranks meet")
    options = parser.parse_args()
    for name in ("ranks", "experts", "tokens", "top_k", "hidden", "inner", "steps", "hosts"):
        if getattr(options, name) < 1:
            parser.error(f"--{name.replace('_', '-')} must be 1 or more")
    if options.top_k > options.ranks * options.experts:
        parser.error("--top-k cannot exceed the number of experts on all ranks")
    if options.ranks % options.hosts or not 0 <= options.host < options.hosts:
        parser.error("--hosts must divide --ranks, and --host counts from 0")

    share = options.ranks // options.hosts
    context = multiprocessing.get_context("fork")
    own_ranks = range(options.host * share, (options.host + 1) * share)
    processes = [context.Process(target=run_rank, args=(rank, options)) for rank in own_ranks]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    return 1 if any(process.exitcode for process in processes) else 0


if __name__ == "__main__":
    sys.exit(main())
