import numpy as np
import pypto.language as pl
import pytest


def _run_on_core(body, inputs, out, tiles):
    count = len(inputs)

    @pl.jit
    def kernel(a, b, c, d, result: pl.InOut[pl.Tensor]):
        with pl.at(level=pl.Level.CORE_GROUP):
            operands = [pl.load(x, [0] * len(x.shape), x.shape) if tiles else x for x in [a, b, c, d][:count]]
            value = body(*operands)
            assert value.shape == result.shape
            pl.assemble(result, value, [0] * len(result.shape))

    kernel(*inputs, *[0] * (4 - count), out)


@pytest.fixture
def check():
    """Runs `body` on a core and compares its valid box, over zeros, with `expected`. No tolerance means equality."""

    def compare(body, inputs, expected, *, tiles=False, tolerance=0.0):
        out = np.zeros(expected.shape, expected.dtype)
        _run_on_core(body, inputs, out, tiles)
        np.testing.assert_allclose(out.astype("f8"), expected.astype("f8"), rtol=tolerance, atol=tolerance)

    return compare


@pytest.fixture
def normal():
    generator = np.random.default_rng(0)
    return lambda *shape, dtype=np.float32: generator.standard_normal(shape).astype(dtype)
