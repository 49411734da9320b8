"""Operations of neural networks that are made of several steps, all in FP32."""

from __future__ import annotations

from tilewright._core import Value
from tilewright._dialects.tensor import views
from tilewright._dialects.tensor.compilation import emit
from tilewright._dialects.tensor.operands import alike, axis_argument, in_f32, read, tensor_argument
from tilewright._dialects.tensor.scalar import constant
from tilewright._dialects.tensor.tensor import Tensor


def sigmoid(input: Tensor) -> Tensor:
    return in_f32(lambda x: emit("recip", emit("add", emit("exp", emit("neg", x)), 1.0)), input)


def _softmax_parts(x: Value, axis: int) -> tuple[Value, Value, Value]:
    peak = emit("reduce_max", x, axis=axis)
    weights = emit("exp", emit("sub", x, peak))
    return weights, peak, emit("reduce_sum", weights, axis=axis)


def softmax(input: Tensor, dim: int) -> Tensor:
    def compute(x: Value) -> Value:
        weights, _, total = _softmax_parts(x, axis_argument(dim, input.dim))
        return emit("div", weights, total)

    return in_f32(compute, input)


def rms_norm(input: Tensor, gamma: Tensor | None = None, epsilon: float = 1e-6) -> Tensor:
    width = constant(tensor_argument(input).shape[-1], "the last axis of `rms_norm`")

    def compute(x: Value) -> Value:
        mean_square = emit("reduce_sum", emit("mul", emit("mul", x, x), 1.0 / width), axis=input.dim - 1)
        normalised = emit("div", x, emit("sqrt", emit("add", mean_square, epsilon)))
        return normalised if gamma is None else emit("mul", normalised, views.converted(read(gamma), "f32"))

    return in_f32(compute, input)


def online_softmax(scores: Tensor, scale: float) -> tuple[Tensor, Tensor, Tensor]:
    """For each column of `scores * scale`: the exponentials less the maximum, in BF16, that maximum, and their sum."""
    weights, peak, total = _softmax_parts(emit("mul", read(scores), scale), 0)
    return Tensor.of(views.converted(weights, "bf16")), Tensor.of(peak), Tensor.of(total)


def online_softmax_update(
    previous_max: Tensor,
    previous_sum: Tensor,
    previous_output: Tensor,
    current_max: Tensor,
    current_sum: Tensor,
    current_output: Tensor,
) -> tuple[Tensor, Tensor, Tensor]:
    """Merges the maxima, sums and unnormalised outputs of two blocks."""
    peaks = alike(previous_max, current_max)
    peak = emit("max", *peaks)
    old, new = (emit("exp", emit("sub", each, peak)) for each in peaks)

    def merged(previous: Tensor, current: Tensor) -> Tensor:
        return Tensor.of(emit("add", emit("mul", read(previous), old), emit("mul", read(current), new)))

    return Tensor.of(peak), merged(previous_sum, current_sum), merged(previous_output, current_output)
