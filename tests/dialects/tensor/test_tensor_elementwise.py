import math

import pypto
import pytest
import torch
import torch.nn.functional as F

FLOATS = [torch.float32, torch.float16, torch.bfloat16]
UNARY = """abs acos acosh asin asinh atan atanh ceil cos cosh erf erfc exp exp2 expm1 floor log log10 log1p log2 neg
    reciprocal relu round rsqrt sigmoid sign signbit sin sinh sqrt tan tanh trunc isnan isfinite logical_not"""
BINARY = "add sub mul div atan2 hypot copysign fmod remainder maximum minimum eq ne lt le gt ge greater logical_and"
BITWISE = "bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift gcd remainder"
SPECIAL = torch.tensor([0.0, -0.0, 1.5, -1.5, math.inf, -math.inf, math.nan])


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", UNARY.split())
def test_unary(agrees, name, dtype):
    agrees(getattr(pypto, name), getattr(torch, name), (torch.randn(3, 5, 7) * 2).to(dtype))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", BINARY.split())
def test_binary_broadcasts(agrees, name, dtype):
    agrees(getattr(pypto, name), getattr(torch, name), torch.randn(3, 1, 7).to(dtype), torch.randn(5, 1).to(dtype))


@pytest.mark.parametrize("dtype", [torch.int16, torch.int32, torch.uint8])
@pytest.mark.parametrize("name", BITWISE.split())
def test_integers(agrees, name, dtype):
    x, y = torch.randint(-99, 99, (4, 9)).to(dtype), torch.randint(1, 7, (4, 9)).to(dtype)
    agrees(getattr(pypto, name), getattr(torch, name), x, y)
    agrees(lambda x: getattr(pypto, name)(x, 3), lambda x: getattr(torch, name)(x, torch.tensor(3, dtype=dtype)), x)


@pytest.mark.parametrize(
    "expression",
    [
        lambda x, y: 2 - x * 3 + y / 4,
        lambda x, y: 3 / x + 2 * -y,
        lambda x, y: x // y + x % y,
        lambda x, y: (+x) ** 2 + (y * y) ** 0.25,
        lambda x, y: (x < y, x >= 0.5, x == x, y != 1.0),
        lambda x, y: x.exp().add(y).sqrt().maximum(y).tanh(),
        lambda x, y: x.where(x > y, y),
    ],
)
def test_operators_and_methods(agrees, expression):
    agrees(expression, expression, torch.randn(4, 9), torch.rand(4, 9) + 0.5)


def test_special_values(agrees):
    agrees(pypto.isnan, torch.isnan, SPECIAL)
    agrees(pypto.isfinite, torch.isfinite, SPECIAL)
    agrees(pypto.signbit, torch.tensor([0, 1, 0, 1, 0, 1, 0]).bool(), -SPECIAL.neg().where(~SPECIAL.isnan(), math.nan))
    agrees(pypto.cbrt, torch.tensor([-2.0, 0.0, 3.0]), torch.tensor([-8.0, 0.0, 27.0]))


def test_integer_operands(agrees):
    x, y = torch.randint(-20, 20, (4, 9)).int(), torch.tensor([-3, -2, -1, 1, 2, 3, 4, 5, 6]).int()
    agrees(pypto.div, torch.true_divide, x, y)
    agrees(pypto.floor_div, torch.floor_divide, x, y)
    agrees(pypto.ceil_div, lambda x, y: (x / y).ceil().int(), x, y)
    agrees(pypto.exp2, torch.exp2, x)
    agrees(pypto.bitwise_not, torch.bitwise_not, x)
    agrees(pypto.isfinite, torch.isfinite, x)
    agrees(pypto.signbit, torch.signbit, x)
    agrees(lambda x: pypto.round(x, -1), lambda x: x.double().round(decimals=-1).int(), x)
    agrees(lambda y: pypto.remainder(7, y), lambda y: 7 % y, y)
    agrees(lambda x: x + 257, lambda x: x + 1, x.to(torch.int8))


def test_pow_promotes(agrees):
    base, whole = torch.rand(4, 9) + 0.5, torch.randint(0, 5, (4, 9)).int()
    agrees(pypto.pow, lambda x, y: x.float() ** y.float(), base.half(), base.bfloat16())
    agrees(pypto.pow, torch.pow, whole, base.half())
    agrees(pypto.pow, torch.pow, whole, whole)
    agrees(lambda x: pypto.pow(x, 0.5), lambda x: x**0.5, whole)
    agrees(lambda x: pypto.pow(x, 3), lambda x: x**3, whole)


def test_composed(agrees):
    x, y = torch.randn(2, 3, 8), torch.randn(2, 1, 8)
    agrees(lambda x: pypto.round(x, 2), lambda x: x.round(decimals=2), x)
    agrees(lambda x: pypto.clip(x, -0.5, 0.25), lambda x: x.clamp(-0.5, 0.25), x)
    agrees(lambda x, y: pypto.clip(x, max=y), lambda x, y: x.clamp(max=y), x, y)
    agrees(lambda x: pypto.lrelu(x, 0.2), lambda x: F.leaky_relu(x, 0.2), x.half())
    agrees(pypto.prelu, F.prelu, x, torch.randn(3))
    agrees(pypto.expand_exp_dif, lambda x, y: (x - y).exp(), x, y)
    agrees(lambda x, y: x.clone().axpy_(y, 3), lambda x, y: x + 3 * y.float(), x, y.half())
    agrees(lambda x: pypto.where(x > 0.0, 1.0, -2.0), lambda x: torch.where(x > 0, 1.0, -2.0), x)
    half_zero = pypto.Element(pypto.DT_FP16, 0)
    agrees(lambda x: pypto.where(x > 0.0, x, half_zero), torch.relu, x.half())


def test_a_bf16_chain_rounds_once(agrees):
    one, tiny = torch.ones(8).bfloat16(), torch.full((8,), 2.0**-10).bfloat16()
    agrees(lambda a, b: a + b - a, tiny, one, tiny, rtol=0, atol=0)
    agrees(lambda a, b: pypto.cast(a + b, pypto.DT_FP32), torch.ones(8), one, tiny, rtol=0, atol=0)


@pytest.mark.parametrize("dtype", [pypto.DT_INT32, pypto.DT_FP32])
@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("RINT", [-2, -2, 0, 0, 2, 2]),
        ("ROUND", [-3, -2, 0, 1, 2, 3]),
        ("FLOOR", [-3, -2, 0, 0, 1, 2]),
        ("CEIL", [-2, -1, 1, 1, 2, 3]),
        ("TRUNC", [-2, -1, 0, 0, 1, 2]),
    ],
)
def test_cast_rounding(agrees, mode, expected, dtype):
    x = torch.tensor([-2.5, -1.5, 0.49999997, 0.5, 1.5, 2.5])
    wanted = torch.tensor(expected, dtype=torch.int32 if dtype.is_int() else torch.float32)
    if (mode, dtype) == ("RINT", pypto.DT_FP32):
        wanted = x  # Upstream takes this for the default mode, and does nothing.
    agrees(lambda x: pypto.cast(x, dtype, pypto.CastMode[f"CAST_{mode}"]), wanted, x)


def test_cast_defaults_and_saturation(agrees):
    x = torch.tensor([-200.75, 1.75, 300.0]).half()
    agrees(lambda x: pypto.cast(x, pypto.DT_INT8), torch.tensor([56, 1, 44], dtype=torch.int8), x)
    saturated = torch.tensor([-128, 1, 127], dtype=torch.int8)
    agrees(lambda x: pypto.cast(x, pypto.DT_INT8, satmode=pypto.SaturationMode.ON), saturated, x)
    odd = torch.tensor([1 + 2.0**-10]).half()
    agrees(lambda x: pypto.cast(x, pypto.DT_FP16, pypto.CastMode.CAST_ODD), odd, torch.tensor([1.0001]), atol=0, rtol=0)


def test_operands_have_the_keywords_of_the_manual_and_of_the_code(agrees):
    def both(x, y):
        return pypto.sub(other=y, input=x), pypto.sub(other=y, input_tensor=pypto.neg(a=x))

    agrees(both, lambda x, y: (x - y, -x - y), torch.randn(8), torch.randn(8))
