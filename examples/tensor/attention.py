"""Attention over any number of keys, a block at a time, with a running softmax. Run it with `tilewright run`."""

import pypto
import torch

QUERIES, DEPTH, BLOCK = 64, 64, 128
Queries = pypto.Tensor([pypto.DYNAMIC, QUERIES, DEPTH], pypto.DT_FP16)
Keys = pypto.Tensor([pypto.DYNAMIC, pypto.DYNAMIC, DEPTH], pypto.DT_FP16)


def block_of(keys, head, start):
    return keys[head, start : start + BLOCK]


@pypto.frontend.jit
def attention(q: Queries, k: Keys, v: Keys, out: Queries):
    pypto.set_vec_tile_shapes(16, BLOCK)
    pypto.set_cube_tile_shapes([64, 64], [64, 64], [64, 64])
    for head in pypto.loop(q.shape[0]):
        peak = pypto.full([QUERIES, 1], float("-inf"), pypto.DT_FP32)
        total, weighted = pypto.zeros(QUERIES, 1), pypto.zeros(QUERIES, DEPTH)
        for start in pypto.loop(0, k.shape[1], BLOCK):
            scores = pypto.matmul(q[head], block_of(k, head, start), pypto.DT_FP32, b_trans=True) * DEPTH**-0.5
            new_peak = pypto.maximum(peak, scores.amax(-1, keepdim=True))
            weights, decay = (scores - new_peak).exp(), (peak - new_peak).exp()
            values = pypto.matmul(pypto.cast(weights, pypto.DT_FP16), block_of(v, head, start), pypto.DT_FP32)
            total[:] = total * decay + weights.sum(-1, keepdim=True)
            weighted[:] = weighted * decay + values
            peak[:] = new_peak
        out[head] = pypto.cast(weighted / total, pypto.DT_FP16)


for heads, length in ((2, 100), (8, 1000)):
    q, k, v = (torch.randn(heads, rows, DEPTH).half() for rows in (QUERIES, length, length))
    out = torch.empty_like(q, device="npu")
    attention(q.npu(), k.npu(), v.npu(), out)
    expected = torch.nn.functional.scaled_dot_product_attention(q.float(), k.float(), v.float())
    torch.testing.assert_close(out.cpu().float(), expected, atol=2e-3, rtol=0)
    print(f"{heads} heads, {length} keys: matches torch")
