"""Layer normalisation of a batch of any size, 32 rows at a time. Run it with `tilewright run`."""

import pypto
import torch

ROWS, WIDTH = 32, 256


@pypto.frontend.jit
def layer_norm(
    x: pypto.Tensor([pypto.DYNAMIC, WIDTH], pypto.DT_FP32),
    out: pypto.Tensor([pypto.DYNAMIC, WIDTH], pypto.DT_FP32),
):
    batch = x.shape[0]
    print(f"compiling once, for a batch of {batch}")
    pypto.set_vec_tile_shapes(8, WIDTH)
    for start in pypto.loop(0, batch, ROWS):
        # The last block keeps its shape, and only its first rows are valid.
        block = pypto.view(x, [ROWS, WIDTH], [start, 0], valid_shape=[(batch - start).min(ROWS), WIDTH])
        centred = block - block.sum(-1, keepdim=True) / WIDTH
        variance = (centred * centred).sum(-1, keepdim=True) / WIDTH
        out[start:] = centred / (variance + 1e-5).sqrt()


for batch in (5, 64, 1000):
    x = torch.randn(batch, WIDTH, device="npu")
    out = torch.empty_like(x)
    layer_norm(x, out)
    torch.testing.assert_close(out.cpu(), torch.nn.functional.layer_norm(x.cpu(), [WIDTH]))
    print(f"batch {batch}: matches torch")
