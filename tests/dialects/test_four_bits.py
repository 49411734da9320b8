"""4-bit dtypes and MX scales in the three dialects, against ml_dtypes."""

import ml_dtypes
import numpy as np
import pypto
import pypto.language as pl
import pytest
import tilelang.language as T
import torch
from catalogue import tensor_operations, tilelang_tile
from catalogue.cases import BF16, E8M0, FP8
from numpy.testing import assert_allclose, assert_array_equal
from pypto.runtime import RunConfig

from tilewright import KernelError

A5 = RunConfig("a5sim")
E2M1 = ml_dtypes.float4_e2m1fn
RNG = np.random.default_rng(0)
BYTES = RNG.permutation(256).astype(np.uint8).reshape(8, 32)
# Every BF16 that is not a NaN.
EVERY_BF16 = np.concatenate([np.arange(0x7F81), np.arange(0x8000, 0xFF81)]).astype(np.uint16).view(BF16)[None]


def unpacked(pairs):
    return np.stack([pairs & 15, pairs >> 4], -1).reshape(*pairs.shape[:-1], -1)


def packed(codes):
    codes = codes.view(np.uint8)
    return codes[..., ::2] & 15 | codes[..., 1::2] << 4


def fp4_values(pairs):
    return unpacked(pairs).view(E2M1).astype(np.float32)


def as_fp4(values):
    return packed(np.float32(values).clip(-6, 6).astype(E2M1))


SIGNED = unpacked(BYTES).view(ml_dtypes.int4).astype(np.float16)
QUARTERS = np.where(unpacked(BYTES) & 8, -1, 1) * (unpacked(BYTES) & 7) / 4


@pytest.mark.parametrize(
    ("narrow", "wide", "values"),
    [
        (pypto.DT_INT4, pypto.DT_FP16, SIGNED),
        (pypto.DT_FP4_E2M1X2, pypto.DT_BF16, fp4_values(BYTES).astype(BF16)),
        (pypto.DT_FP4_E1M2X2, pypto.DT_BF16, QUARTERS.astype(BF16)),
    ],
)
def test_every_code_converts_there_and_back(narrow, wide, values):
    def there_and_back(pairs):
        widened = pypto.cast(pypto.view(pairs, dtype=narrow), wide)
        return widened, pypto.view(pypto.cast(widened, narrow), dtype=pypto.DT_UINT8)

    tensor_operations.launch(there_and_back, [BYTES], (values, BYTES))


def test_every_bf16_rounds_to_the_nearest_fp4():
    def narrowed(x):
        return pypto.view(pypto.cast(x, pypto.DT_FP4_E2M1X2), dtype=pypto.DT_UINT8)

    tensor_operations.launch(narrowed, [EVERY_BF16], as_fp4(EVERY_BF16))


@pytest.mark.parametrize(
    ("dtype", "options", "expected"),
    [
        (pypto.DT_FP4_E2M1X2, [pypto.CastMode.CAST_FLOOR], [-6, -3, -0.5, 0, 2, 6]),
        (pypto.DT_FP4_E2M1X2, [pypto.CastMode.CAST_ROUND], [-6, -3, -0.5, 0.5, 3, 6]),
        (pypto.DT_INT4, [], [7, -2, 0, 0, 2, -7]),
        (pypto.DT_INT4, [pypto.CastMode.CAST_CEIL, pypto.SaturationMode.ON], [-8, -2, 0, 1, 3, 7]),
    ],
)
def test_rounding_and_saturation(dtype, options, expected):
    x = np.array([-9, -2.5, -0.25, 0.25, 2.5, 9], np.float16 if dtype.is_int() else BF16)
    tensor_operations.launch(
        lambda x: pypto.cast(pypto.cast(x, dtype, *options), x.dtype), [x], np.array(expected, x.dtype)
    )


def test_a_parameter_of_fp4_is_cut_and_stored_in_elements():
    rows = pypto.Tensor([pypto.DYNAMIC, 64], pypto.DT_FP4_E2M1)

    @pypto.jit
    def swap_halves(x: rows, out: rows):
        for row in pypto.loop(0, x.shape[0], 3):
            block = pypto.view(x, [3, 64], [row, 0])
            out[row:, 32:] = block[:, :32]
            pypto.assemble(block[:, 32:].clone().reshape([3, -1]), [row, 0], out)

    out = np.zeros_like(BYTES)
    swap_halves(BYTES, out)
    assert_array_equal(out, np.roll(BYTES, 16, 1))


@pytest.mark.parametrize("round_up", [False, True])
def test_quant_mx_gives_fp4(round_up):
    x = (10 * RNG.standard_normal((4, 128))).astype(BF16)
    groups = np.float32(x).reshape(4, 2, 2, 32)
    peaks = np.abs(groups).max(-1, keepdims=True)
    powers = 2 ** (np.ceil(np.log2(peaks / 6)) if round_up else np.floor(np.log2(peaks)) - 2)
    elements, scales = np.zeros((4, 64), np.uint8), np.zeros((4, 2, 2), E8M0)
    declared = [pypto.from_torch(x), pypto.Tensor([4, 128], pypto.DT_FP4_E2M1X2), pypto.from_torch(scales)]
    with pypto.function("quantize", *declared):
        mode = pypto.ROUND_UP if round_up else pypto.ROUND_DOWN
        declared[1][:], declared[2][:] = pypto.quant_mx(declared[0], pypto.DT_FP4_E2M1X2, mode)
    pypto.runtime._device_run_once_data_from_host(*map(pypto.from_torch, (x, elements, scales)))
    assert_array_equal(elements, as_fp4(groups / powers).reshape(4, 64))
    assert_array_equal(np.float32(scales), powers[..., 0])


def test_scaled_mm_takes_fp4():
    powers = 2.0 ** RNG.integers(-2, 3, (8, 1, 2))
    values = fp4_values(BYTES) * powers.reshape(8, 2).repeat(32, 1)

    @pypto.jit
    def square(x: pypto.Tensor([8, 64], pypto.DT_FP4_E2M1), scale: pypto.Tensor(), out: pypto.Tensor()):
        pypto.set_cube_tile_shapes([32, 32], [64, 64], [32, 32])
        out[:] = pypto.scaled_mm(x, x, pypto.DT_FP32, scale, scale, b_trans=True, scale_b_trans=True)

    out = np.zeros((8, 8), np.float32)
    square(torch.from_numpy(BYTES).view(torch.float4_e2m1fn_x2), powers.astype(E8M0), out)
    assert_array_equal(out, values @ values.T)


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda x: x + x, "does not take FP4"),
        (lambda x: x.transpose(0, 1), "does not take FP4"),
        (lambda x: x[:, 1:3], "half a byte"),
        (lambda x: x[0, 0], "does not take FP4"),
        (lambda x: pypto.cast(x, pypto.DT_FP32), "only to and from BF16"),
    ],
)
def test_other_tensor_operations_refuse_four_bits(mistake, words):
    with pytest.raises(KernelError, match=words):
        tensor_operations.launch(lambda x: mistake(pypto.view(x, dtype=pypto.DT_FP4_E2M1)), [BYTES], BYTES)


def in_blocks(scales):
    """[lines, groups] as the chip reads it: for each 16 lines, each pair of groups in turn."""
    lines, groups = scales.shape
    return scales.reshape(lines // 16, 16, groups // 2, 2).transpose(0, 2, 1, 3).ravel()


def test_pl_multiplies_fp4_by_fp8_with_blocked_scales():
    a, b = RNG.integers(0, 256, (32, 64), np.uint8), RNG.standard_normal((128, 32)).astype(FP8)
    a_scale, b_scale = RNG.integers(125, 130, (2, 32, 4), np.uint8)

    @pl.jit
    def lower_rows(
        a: pl.Tensor[[32, 128], pl.FP4],
        a_scale: pl.Tensor[[32, 4], pl.UINT8, pl.MX_A_ZZ],
        b: pl.Tensor,
        b_scale: pl.Tensor[[4, 32], pl.FP8E8M0, pl.MX_B_NN],
        out: pl.Out[pl.Tensor],
    ):
        with pl.at(level=pl.Level.CORE_GROUP):
            left = pl.cast(pl.load(a, [16, 0], [16, 128]), pl.FP8E4M3FN)
            left_scale = pl.move(pl.load(a_scale, [16, 0], [16, 4], target_memory=pl.Mem.Mat), pl.Mem.LeftScale)
            right_scale = pl.load(b_scale, [0, 0], [4, 32], target_memory=pl.Mem.Mat)
            out[:] = pl.matmul_mx(left, left_scale, pl.load(b, [0, 0], [128, 32]), right_scale)

    out = np.zeros((16, 32), np.float32)
    lower_rows(a, in_blocks(a_scale).reshape(32, 4), b, in_blocks(b_scale).reshape(4, 32).view(E8M0), out, config=A5)
    left, right = (np.float32(each.view(E8M0)).repeat(32, 1) for each in (a_scale, b_scale))
    assert_allclose(out, (fp4_values(a) * left)[16:] @ (np.float32(b) * right.T), atol=1e-3)


def test_pl_takes_torchs_pairs_and_stores_fp4():
    @pl.jit
    def triple(x: pl.Tensor, out: pl.Out[pl.Tensor]):
        middle = pl.create_tensor([8, 32], pl.FP4)
        with pl.at(level=pl.Level.CORE_GROUP):
            middle[:] = x[:, 32:]
        with pl.at(level=pl.Level.CORE_GROUP):
            out[:, :32] = pl.cast(pl.mul(pl.cast(middle, pl.FP32), 3.0), pl.FP4, "rint")

    out = np.zeros_like(BYTES)
    triple(*(torch.from_numpy(each).view(torch.float4_e2m1fn_x2) for each in (BYTES, out)), config=A5)
    assert_array_equal(out, np.pad(as_fp4(3 * fp4_values(BYTES[:, 16:])), [(0, 0), (0, 16)]))


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda x, scale: pl.add(x, x), "does not take FP4"),
        (lambda x, scale: pl.transpose(x, 0, 1), "does not take FP4"),
        (lambda x, scale: pl.load(x, [0, 1], [8, 2]), "half a byte"),
        (lambda x, scale: pl.reshape(scale, [32]), "can only be loaded"),
        (lambda x, scale: pl.load(scale, [0, 0], [8, 2], target_memory=pl.Mem.Mat), "whole number of blocks"),
    ],
)
def test_other_pl_operations_refuse_packed_tensors(mistake, words):
    @pl.jit.incore
    def kernel(x: pl.Tensor[[8, 64], pl.FP4], scale: pl.Tensor[[16, 2], pl.UINT8, pl.MX_A_ZZ]):
        mistake(x, scale)

    with pytest.raises(KernelError, match=words):
        kernel(BYTES, np.zeros((16, 2), np.uint8), config=A5)


def test_tilelang_casts_int4():
    def widen(out, pairs):
        narrow = T.alloc_ub((8, 64), "int4")
        T.reinterpretcast(narrow, pairs, "int4b_t")
        T.tile.cast(out, narrow, "CAST_NONE", 512)

    tilelang_tile.launch(widen, [BYTES], SIGNED)
    tilelang_tile.launch(
        lambda out, x: T.tile.cast(T.view(out, (8, 64), "int4"), x, "CAST_RINT", 512),
        [1.5 * SIGNED],
        packed(np.int8((1.5 * SIGNED).round().clip(-8, 7))),
    )
