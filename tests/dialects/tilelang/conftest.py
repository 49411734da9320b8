import numpy as np
import pytest
import tilelang
import tilelang.language as T


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def on_vector_core():
    """Loads up to four arrays into UB, calls `body` on the buffers, and gives what they hold afterwards."""

    def run(body, *arrays, target="auto"):
        held = [*(np.array(each) for each in arrays), *(np.zeros(8, np.float32) for _ in range(4 - len(arrays)))]
        types = [T.Tensor(each.size, each.dtype.name) for each in held]

        @T.prim_func
        def main(A: types[0], B: types[1], C: types[2], D: types[3]):
            with T.Kernel(1, is_npu=True) as (_, vid), T.Scope("V"):
                if vid == 0:
                    flat = [T.alloc_ub(each.size, each.dtype.name) for each in held]
                    for tensor, buffer in zip((A, B, C, D), flat, strict=True):
                        T.copy(tensor, buffer)
                    body(*[T.reshape(buffer, each.shape) for buffer, each in zip(flat, arrays, strict=False)])
                    for tensor, buffer in zip((A, B, C, D), flat, strict=True):
                        T.copy(buffer, tensor)

        tilelang.compile(main, target=target)(*held)
        return held[: len(arrays)]

    return run
