"""Products, convolution, quantization and layers."""

import pypto
import pytest
import torch
import torch.nn.functional as F

LOOSE = {"rtol": 1e-4, "atol": 1e-4}


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize(("a_trans", "b_trans"), [(False, False), (True, False), (False, True)])
def test_matmul_broadcasts_batches(agrees, dtype, a_trans, b_trans):
    a, b = torch.randn(2, 1, 5, 9).to(dtype), torch.randn(1, 3, 9, 7).to(dtype)
    stored = a.mT.contiguous() if a_trans else a, b.mT.contiguous() if b_trans else b
    expected = a.float() @ b.float()
    agrees(lambda a, b: a.matmul(b, pypto.DT_FP32, a_trans=a_trans, b_trans=b_trans), expected, *stored, **LOOSE)


def test_matmul_dtypes(agrees):
    a, b = torch.randint(-9, 9, (5, 9)), torch.randint(-9, 9, (9, 7))
    agrees(lambda a, b: a @ b, (a @ b).int(), a.to(torch.int8), b.to(torch.int8))
    agrees(lambda a, b: a @ b, (a @ b).half(), a.half(), b.half())
    agrees(lambda a, b: pypto.matmul(a, b, pypto.DT_BF16), (a @ b).bfloat16(), a.float(), b.float())
    a, b = a.to(torch.float8_e4m3fn), b.to(torch.float8_e5m2)
    agrees(lambda a, b: pypto.matmul(a, b, pypto.DT_FP32), a.float() @ b.float(), a, b)
    a, b = torch.randn(5, 2, 8).half(), torch.randn(2, 8, 3).half()
    expected = torch.einsum("mbk,bkn->mbn", a.float(), b.float()).half()
    agrees(lambda a, b: pypto.experimental.transposed_batchmatmul(a, b, pypto.DT_FP16), expected, a, b)


def test_bias_relu_and_scales(agrees):
    a, b = torch.randint(-99, 99, (5, 9)), torch.randint(-9, 9, (9, 7))
    bias, scales = torch.randint(-99, 99, (1, 7)).int(), torch.rand(1, 7)
    shortened = (scales.view(torch.int32) >> 13 << 13).view(torch.float32)
    inputs = a.to(torch.int8), b.to(torch.int8), bias, scales.view(torch.int32).long() + 2**46

    def products(a, b, bias, words):
        per_channel = {"bias_tensor": bias, "scale_tensor": words, "relu_type": pypto.ReLuType.RELU}
        return (
            pypto.matmul(a, b, pypto.DT_FP16, extend_params=per_channel),
            pypto.matmul(a, b, pypto.DT_INT8, extend_params={"scale": 0.25 + 2**-14}),
        )

    expected = ((a @ b + bias).relu() * shortened).half(), (a @ b / 4).round().clamp(-128, 127).to(torch.int8)
    agrees(products, expected, *inputs, rtol=0, atol=0)


@pytest.mark.parametrize(("mode", "steps"), [("CAST_RINT", [0, 2]), ("CAST_ROUND", [1, 2])])
def test_tf32(agrees, mode, steps):
    ties, extras = 1 + torch.tensor([[0.5], [1.5]]) / 1024, {"trans_mode": pypto.TransMode[mode]}
    expected = 1 + torch.tensor(steps).view(2, 1) / 1024
    agrees(
        lambda a, b: a.matmul(b, pypto.DT_FP32, extend_params=extras), expected, ties, torch.ones(1, 1), rtol=0, atol=0
    )


@pytest.mark.parametrize("axes", [1, 2, 3])
def test_conv(agrees, axes):
    x, weight, bias = torch.randn(2, 4, *[9, 8, 7][:axes]), torch.randn(6, 2, *[3, 2, 2][:axes]), torch.randn(6)
    strides, dilations, paddings = [2, 1, 3][:axes], [1, 2, 1][:axes], [2, 1, 0, 1, 1, 0][: 2 * axes]
    padded = F.pad(x, [amount for axis in reversed(range(axes)) for amount in paddings[2 * axis : 2 * axis + 2]])
    expected = getattr(F, f"conv{axes}d")(padded, weight, bias, strides, 0, dilations, 2).relu()

    def convolve(x, weight, bias):
        extras = {"bias_tensor": bias, "relu_type": pypto.pypto_impl.ConvReLuType.RELU}
        return pypto.conv(x, weight, pypto.DT_FP32, strides, paddings, dilations, groups=2, extend_params=extras)

    agrees(convolve, expected, x, weight, bias, **LOOSE)


@pytest.mark.parametrize("axis", [-1, -2])
def test_quantize(agrees, axis):
    x, scale, zero = torch.randn(2, 4, 4), torch.rand(2, 4) * 200, torch.randint(0, 99, (2, 4)).float()
    factor, offset = scale.unsqueeze(axis), zero.unsqueeze(axis)
    signed = (x * factor).round().clamp(-128, 127).to(torch.int8)
    unsigned = (x * factor + offset).round().clamp(0, 255).byte()
    agrees(lambda x, s: pypto.quantize(x, s, pypto.DT_INT8, axis), signed, x, scale)
    agrees(lambda x, s, z: pypto.quantize(x, s, pypto.DT_UINT8, axis, z), unsigned, x, scale, zero)
    agrees(
        lambda q, s, z: pypto.dequantize(q, s, pypto.DT_FP32, axis, z), (signed - offset) * factor, signed, scale, zero
    )


def mx(x, round_up=False):
    groups = x.unflatten(-1, (-1, 2, 32))
    peaks = groups.abs().amax(-1, keepdim=True)
    scales = 2 ** ((peaks / 448).log2().ceil() if round_up else peaks.log2().floor() - 8)
    elements = (groups / scales).clamp(-448, 448).to(torch.float8_e4m3fn)
    return elements.flatten(-3), scales.squeeze(-1).to(torch.float8_e8m0fnu), (elements.float() * scales).flatten(-3)


@pytest.mark.parametrize("mode", [pypto.ROUND_DOWN, pypto.ROUND_UP])
def test_quant_mx(agrees, mode):
    x = torch.randn(6, 128) * 10
    elements, scales, _ = mx(x, mode is pypto.ROUND_UP)
    agrees(lambda x: pypto.quant_mx(x, mode=mode), (elements, scales), x)
    agrees(lambda x: pypto.quant_mx(x, mode=mode, axis=-2), (elements.T, scales.transpose(0, 1)), x.T.contiguous())


def test_scaled_mm(agrees):
    (a, a_scales, a_values), (b, b_scales, b_values) = mx(torch.randn(5, 128)), mx(torch.randn(7, 128))

    def product(a, b, a_scales, b_scales):
        return pypto.scaled_mm(a, b, pypto.DT_FP32, a_scales, b_scales, b_trans=True, scale_b_trans=True)

    agrees(product, a_values @ b_values.T, a, b, a_scales, b_scales, **LOOSE)


def test_rms_norm(agrees):
    x, gamma = torch.randn(3, 4, 32).half(), torch.randn(32).half()
    agrees(lambda x, g: pypto.rms_norm(x, g, 1e-3), F.rms_norm(x.float(), [32], gamma.float(), 1e-3).half(), x, gamma)


def test_online_softmax_merges_blocks(agrees):
    def attend(scores, values):
        state = []
        for start in (0, 8):
            weights, peak, total = pypto.experimental.online_softmax(scores[start : start + 8], 0.5)
            state += [peak, total, values[:, start : start + 8] @ pypto.cast(weights, pypto.DT_FP32)]
        _, total, output = pypto.experimental.online_softmax_update(*state)
        return output / total

    agrees(attend, lambda s, v: v @ (s / 2).softmax(0), torch.randn(16, 4), torch.randn(3, 16), atol=1e-2, rtol=0)


def test_torch_on_the_device_sums_as_kernels_do(agrees):
    a, b = torch.randn(96, 1024).bfloat16(), torch.randn(512, 1024).bfloat16()
    on_device = (a.npu() @ b.npu().T).cpu()
    torch.testing.assert_close(on_device, (a.float() @ b.float().T).bfloat16(), atol=1e-3, rtol=2**-7)
    agrees(lambda a, b: a @ b, on_device, a, b.T.contiguous(), rtol=0, atol=0)
