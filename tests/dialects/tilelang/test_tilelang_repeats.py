"""The instructions that take repeats, masks and block strides."""

import numpy as np
import pytest
import tilelang.language as T
from numpy.testing import assert_allclose, assert_array_equal


def halves(rng, *shape):
    """Small whole numbers, whose sums are exact."""
    return rng.integers(-20, 20, shape).astype(np.float16)


def test_brcb_fills_a_block_with_each_scalar(on_vector_core, rng):
    x = halves(rng, 16)
    result, _ = on_vector_core(lambda out, x: T.tile.brcb(out, x, 2, 2, 16), np.zeros((32, 16), np.float16), x)
    assert_array_equal(result[::2], np.repeat(x[:, None], 16, 1))
    assert not result[1::2].any()


@pytest.mark.parametrize(("name", "ufunc"), [("mul", np.multiply), ("sub", np.subtract), ("div", np.divide)])
def test_row_expansion_keeps_the_pitch_of_the_buffer(on_vector_core, rng, name, ufunc):
    x, scalars = rng.random((8, 128), np.float32), rng.random(8, np.float32) + 1
    op = getattr(T.tile, f"row_expand_{name}_experiment")

    def body(x, scalars, blocks):
        op(x[:, :64], x[:, :64], scalars, blocks)
        T.tile.brcb_experiment(blocks, scalars, 1, 1, 8)
        op(x[:, 64:], x[:, 64:], blocks)

    result, *_ = on_vector_core(body, x, scalars, np.zeros((8, 8), np.float32))
    assert_array_equal(result, ufunc(x, scalars[:, None]))


@pytest.mark.parametrize("name", ["max", "min", "sum"])
def test_block_reductions(on_vector_core, rng, name):
    x, op = halves(rng, 2, 8, 16), getattr(T.tile, f"block_reduce_{name}")
    result, _ = on_vector_core(lambda out, x: op(out, x, 2, 100, 1, 1, 8), np.zeros((2, 8), np.float16), x)
    assert_array_equal(result[:, :6], getattr(np, name)(x[:, :6], -1))
    assert_array_equal(result[:, 6], getattr(np, name)(x[:, 6, :4], -1))
    assert not result[:, 7].any()


@pytest.mark.parametrize("name", ["max", "min"])
def test_whole_extremes(on_vector_core, rng, name):
    x, op = halves(rng, 4, 64), getattr(T.tile, f"wholereduce{name}")

    def body(pairs, swapped, values, x):
        op(pairs, x, 50, 4, 1, 1, 4)
        op(swapped, x, 50, 4, 1, 1, 4, "ORDER_INDEX_VALUE")
        op(values, x, 32, 4, 1, 2, 4, "ORDER_ONLY_VALUE")

    blank = np.zeros((4, 2), np.float16)
    pairs, swapped, values, _ = on_vector_core(body, blank, blank, blank[:, 0], x)
    assert_array_equal(pairs[:, 0], getattr(np, name)(x[:, :50], 1))
    assert_array_equal(pairs.view(np.uint16)[:, 1], getattr(np, f"arg{name}")(x[:, :50], 1))
    assert_array_equal(swapped.view(np.uint16), pairs.view(np.uint16)[:, ::-1])
    assert_array_equal(values, getattr(np, name)(x.reshape(4, 4, 16)[:, ::2], (1, 2)))


def test_sums(on_vector_core, rng):
    x = halves(rng, 4, 32)

    def body(out, x):
        T.tile.wholereducesum(out[0, :], x, 20, 4, 1, 1, 2)
        T.tile.sum_experiment(out[1, :], x, [4, 32, 20])
        T.tile.reduce_sum_experiment(out[2, :], x, 70)
        T.tile.reduce_sum_mask_experiment(out[3, :], x, 20, 4, 2)
        T.tile.datacachecleanandinvalid_experiment(out, "SINGLE_CACHE_LINE", "CACHELINE_OUT")

    out, _ = on_vector_core(body, np.zeros((4, 4), np.float16), x)
    assert_array_equal(out[:2], [x[:, :20].sum(1)] * 2)
    assert_array_equal(out[2:, 0], [x.flat[:70].sum(), x[:, :20].sum()])


def test_masked_fill(on_vector_core):
    mask = 0xF0F3_0000_0000_01FE
    (result,) = on_vector_core(lambda x: T.tile.fill_experiment(x, 3.0, [mask], 2, 1, 8), np.zeros((2, 64), np.float32))
    assert_array_equal(result, [[3 * (mask >> bit & 1) for bit in range(64)]] * 2)


def test_gatherb_fetches_blocks(on_vector_core, rng):
    x, blocks = halves(rng, 16, 16), rng.permutation(16)
    offsets = (32 * blocks).astype(np.uint32)
    result, *_ = on_vector_core(lambda out, x, at: T.tile.gatherb(out, x, at, 2, 1, 8), np.zeros_like(x), x, offsets)
    assert_array_equal(result, x[blocks])


@pytest.mark.parametrize("per_block", [False, True])
def test_bilinear_interpolation(on_vector_core, rng, per_block):
    x, blocks, weights = halves(rng, 32, 16), rng.permutation(32), halves(rng, 32)

    def body(out, x, offsets, weights):
        T.tile.bilinear_interpolation(out, x, offsets, weights, 128, 2, per_block, 1, 128, 2)

    result, *_ = on_vector_core(body, np.zeros((2, 8, 16), np.float16), x, (32 * blocks).astype(np.uint32), weights)
    factors = weights.reshape(2, 2, 8, 1) if per_block else weights[:4].reshape(2, 2, 1, 1)
    assert_allclose(result, (x[blocks].reshape(2, 2, 8, 16) * factors).sum(1))


@pytest.mark.parametrize(("counts", "mask", "params"), [(False, 0, [1, 2, 8, 0]), (True, 3, [1, 16, 1, 0])])
def test_gathermask_packs_the_chosen_elements(on_vector_core, rng, counts, mask, params):
    x, bits = rng.random(128, np.float32), np.arange(64) % 3 != 1
    pattern = np.packbits(bits, bitorder="little").view(np.uint32)

    def body(out, x, pattern):
        T.tile.gathermask_experiment(out, x, pattern, counts, mask, params, 0)

    result, *_ = on_vector_core(body, np.zeros_like(x), x, pattern)
    expected = (x.reshape(16, 8)[:, [0, 2]] if counts else x.reshape(2, 64)[:, bits]).ravel()
    assert_array_equal(result, np.pad(expected, (0, 128 - expected.size)))
