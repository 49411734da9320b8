"""Vector kernels, written in `pypto.language` as for the chip. Each task takes 8 rows, which is 32 KiB."""

from collections.abc import Callable, Iterator
from functools import partial

import pypto.language as pl
import torch
from harness import Row, memory_limit, speed_ratio, verify
from torch.nn import functional

TITLE = "Vector kernels in `pypto.language`"
ROWS, WIDTH = 4096, 1024
HALF, CHUNK = WIDTH // 2, 128
EPSILON = 1e-5


@pl.jit
def softmax(x: pl.Tensor, y: pl.Out[pl.Tensor]):
    for row in pl.parallel(0, ROWS, 8):
        with pl.at(level=pl.Level.CORE_GROUP):
            scores = x[row : row + 8, :]
            weights = pl.exp(pl.row_expand_sub(scores, pl.row_max(scores)))
            y[row : row + 8, :] = pl.row_expand_div(weights, pl.row_sum(weights))
    return y


@pl.jit
def layer_norm(x: pl.Tensor, gain: pl.Tensor, bias: pl.Tensor, y: pl.Out[pl.Tensor]):
    for row in pl.parallel(0, ROWS, 8):
        with pl.at(level=pl.Level.CORE_GROUP):
            tile = x[row : row + 8, :]
            centred = pl.row_expand_sub(tile, pl.mul(pl.row_sum(tile), 1 / WIDTH))
            variance = pl.mul(pl.row_sum(pl.mul(centred, centred)), 1 / WIDTH)
            normal = pl.row_expand_mul(centred, pl.rsqrt(pl.add(variance, EPSILON)))
            y[row : row + 8, :] = pl.col_expand_add(pl.col_expand_mul(normal, gain[:, :]), bias[:, :])
    return y


@pl.jit
def stepwise_layer_norm(x: pl.Tensor, gain: pl.Tensor, bias: pl.Tensor, y: pl.Out[pl.Tensor]):
    """As people write it for the chip, in 13 ops. The root is taken on a row, and the bias is spread by a product."""
    for row in pl.parallel(0, ROWS, 8):
        with pl.at(level=pl.Level.CORE_GROUP):
            tile = x[row : row + 8, :]
            centred = pl.row_expand_sub(tile, pl.row_sum(pl.mul(tile, 1 / WIDTH)))
            variance = pl.row_sum(pl.mul(pl.add(pl.mul(centred, centred), EPSILON), 1 / WIDTH))
            deviation = pl.reshape(pl.sqrt(pl.reshape(variance, [1, 8])), [8, 1])
            normal = pl.col_expand_mul(pl.row_expand_div(centred, deviation), gain[:, :])
            shift = pl.col_expand_mul(pl.add(pl.sub(tile, tile), 1.0), bias[:, :])
            y[row : row + 8, :] = pl.add(normal, shift)
    return y


@pl.jit
def rms_norm(x: pl.Tensor, gain: pl.Tensor, y: pl.Out[pl.Tensor]):
    for row in pl.parallel(0, ROWS, 8):
        with pl.at(level=pl.Level.CORE_GROUP):
            tile = x[row : row + 8, :]
            mean_square = pl.mul(pl.row_sum(pl.mul(tile, tile)), 1 / WIDTH)
            normal = pl.row_expand_mul(tile, pl.rsqrt(pl.add(mean_square, EPSILON)))
            y[row : row + 8, :] = pl.col_expand_mul(normal, gain[:, :])
    return y


@pl.jit
def chunked_rms_norm(x: pl.Tensor, gain: pl.Tensor, y: pl.Out[pl.Tensor]):
    """As for rows that do not fit the chip: one loop over chunks sums their squares, and a second scales them."""
    for row in pl.parallel(0, ROWS, 8):
        with pl.at(level=pl.Level.CORE_GROUP):
            total = pl.full([1, 8], dtype=pl.FP32, value=0.0)
            for column in pl.range(0, WIDTH, CHUNK):
                chunk = x[row : row + 8, column : column + CHUNK]
                total = pl.add(total, pl.reshape(pl.row_sum(pl.mul(chunk, chunk)), [1, 8]))
            factor = pl.reshape(pl.rsqrt(pl.add(pl.mul(total, 1 / WIDTH), EPSILON)), [8, 1])
            for column in pl.range(0, WIDTH, CHUNK):
                normal = pl.row_expand_mul(x[row : row + 8, column : column + CHUNK], factor)
                y[row : row + 8, column : column + CHUNK] = pl.col_expand_mul(normal, gain[:, column : column + CHUNK])
    return y


@pl.jit
def rope(x: pl.Tensor, cos: pl.Tensor, sin: pl.Tensor, y: pl.Out[pl.Tensor]):
    for row in pl.parallel(0, ROWS, 8):
        with pl.at(level=pl.Level.CORE_GROUP):
            low, high = x[row : row + 8, 0:HALF], x[row : row + 8, HALF:WIDTH]
            c, s = cos[row : row + 8, :], sin[row : row + 8, :]
            y[row : row + 8, 0:HALF] = pl.sub(pl.mul(low, c), pl.mul(high, s))
            y[row : row + 8, HALF:WIDTH] = pl.add(pl.mul(high, c), pl.mul(low, s))
    return y


def eager_rope(x: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor) -> torch.Tensor:
    low, high = x.chunk(2, -1)
    return torch.cat([low * cos - high * sin, high * cos + low * sin], -1)


@pl.jit
def swiglu(gate: pl.Tensor, up: pl.Tensor, y: pl.Out[pl.Tensor]):
    for row in pl.parallel(0, ROWS, 8):
        with pl.at(level=pl.Level.CORE_GROUP):
            tile = gate[row : row + 8, :]
            y[row : row + 8, :] = pl.mul(pl.div(tile, pl.add(pl.exp(pl.neg(tile)), 1.0)), up[row : row + 8, :])
    return y


@pl.jit
def add(a: pl.Tensor, b: pl.Tensor, c: pl.Out[pl.Tensor]):
    for row in pl.parallel(0, WIDTH, 8):
        with pl.at(level=pl.Level.CORE_GROUP):
            c[row : row + 8, :] = pl.add(a[row : row + 8, :], b[row : row + 8, :])
    return c


def beside(
    name: str, kernel: Callable, inputs: list, peer_name: str, peer: Callable, at_least: float, peaks: list[float]
) -> Row:
    """The kernel takes the inputs and then its output, and the peer only the inputs."""
    expected = peer(*inputs)
    result = torch.zeros_like(expected)
    ours = partial(kernel, *inputs, result)
    peaks.append(verify(ours, result, expected, 1e-5))
    return speed_ratio(name, ours, {peer_name: partial(peer, *inputs)}, at_least)


def softmax_row(peaks: list[float], suffix: str = "") -> Row:
    x, y = torch.randn(2, ROWS, WIDTH)
    peer = partial(torch.softmax, dim=-1, out=y)
    return beside(f"Softmax 4096x1024{suffix}", softmax, [x], "`torch.softmax`", peer, 2, peaks)


def torch_layer_norm(x: torch.Tensor, gain: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
    return functional.layer_norm(x, [WIDTH], gain[0], bias[0], EPSILON)


def torch_rms_norm(x: torch.Tensor, gain: torch.Tensor) -> torch.Tensor:
    return functional.rms_norm(x, [WIDTH], gain[0], EPSILON)


def rows() -> Iterator[Row]:
    peaks: list[float] = []
    x, other = torch.randn(2, ROWS, WIDTH)
    gain, bias = torch.randn(2, 1, WIDTH)
    angles = torch.randn(ROWS, HALF)
    kernels = [
        ("Layer norm", layer_norm, [x, gain, bias], "`layer_norm`", torch_layer_norm, 1.25),
        ("RMS norm", rms_norm, [x, gain], "`rms_norm`", torch_rms_norm, 1.25),
        ("RoPE", rope, [x, angles.cos(), angles.sin()], "eager", eager_rope, 2),
        ("SwiGLU", swiglu, [x, other], "eager", lambda a, b: functional.silu(a) * b, 2),
    ]

    yield softmax_row(peaks)
    for name, *rest in kernels:
        yield beside(f"{name} 4096x1024", *rest, peaks)
    yield beside(
        "Layer norm in 13 ops", stepwise_layer_norm, [x, gain, bias], "`layer_norm`", torch_layer_norm, 1, peaks
    )
    yield beside("RMS norm in chunks of 128", chunked_rms_norm, [x, gain], "`rms_norm`", torch_rms_norm, 1, peaks)
    for name, kernel, inputs, _, peer, _ in [("Softmax", softmax, [x], "", lambda x: x.softmax(-1), 0), *kernels]:
        yield beside(f"{name}, beside fused code", kernel, inputs, "`torch.compile`", torch.compile(peer), 0.9, peaks)
    a, b, c = torch.randn(3, WIDTH, WIDTH)
    yield beside("Add 1024x1024", add, [a, b], "`torch.add`", partial(torch.add, out=c), 0.95, peaks)
    yield memory_limit("Memory beyond the arguments, the most of the above", max(peaks), 64)
