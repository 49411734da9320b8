"""Checks a kernel against a reference, and times it on this host."""

from __future__ import annotations

import enum
import functools
import statistics
from collections.abc import Callable, Sequence
from typing import Any

from tilewright._core import dtype_kind
from tilewright._dialects.tilelang.program import Parameter
from tilewright._errors import also_caught_as, user_facing

_SUMMARIES: dict[str, Callable[[list[float]], float]] = {
    "min": min,
    "max": max,
    "mean": statistics.fmean,
    "median": statistics.median,
}
# A launch may take microseconds here, and the budgets were chosen for a chip.
_MAX_CALLS = 1000


class TensorSupplyType(enum.Enum):
    Integer = 1
    Uniform = 2
    Normal = 3
    Randn = 4
    Zero = 5
    One = 6
    Auto = 7


@user_facing
def do_bench(
    fn: Callable[[], object],
    warmup: float = 25,
    rep: float = 100,
    _n_warmup: int = 0,
    _n_repeat: int = 0,
    grad_to_none: Sequence[Any] | None = None,
    quantiles: Sequence[float] | None = None,
    fast_flush: bool = True,
    return_mode: str = "mean",
) -> Any:
    """Milliseconds of host time for a call. `warmup` and `rep` are budgets in milliseconds."""
    import numpy

    from tilewright._device.streams import Event

    if return_mode not in _SUMMARIES:
        raise also_caught_as(AssertionError)(
            f"`return_mode` cannot be {return_mode!r}", "use one of: " + ", ".join(_SUMMARIES)
        )

    def timed() -> float:
        for tensor in grad_to_none or ():
            tensor.grad = None
        start, end = Event(enable_timing=True), Event(enable_timing=True)
        start.record()
        fn()
        end.record()
        return start.elapsed_time(end)

    estimate = max(timed(), rep / _MAX_CALLS, 1e-3)
    for _ in range((_n_warmup or int(warmup / estimate)) - 1):
        fn()
    times = [timed() for _ in range(_n_repeat or max(1, int(rep / estimate)))]
    if quantiles is None:
        return _SUMMARIES[return_mode](times)
    found = numpy.quantile(times, quantiles).tolist()
    return found[0] if len(found) == 1 else found


def supply(parameter: Parameter, kind: TensorSupplyType) -> Any:
    """A tensor of made-up values for a parameter."""
    import torch

    if parameter.is_scalar() or not all(isinstance(size, int) for size in parameter.shape):
        raise also_caught_as(ValueError)(
            f"values for `{parameter.name}` cannot be made up, because it has no static shape",
            "give the inputs, with `supply_prog` or `input_tensors`",
        )
    family = dtype_kind(parameter.ir_dtype)
    if kind is TensorSupplyType.Auto:
        kind = TensorSupplyType.Uniform if family == "float" else TensorSupplyType.Integer
    low, high = {"bool": (0, 2), "unsigned": (0, 3)}.get(family, (-2, 3))
    values = torch.empty(parameter.shape, dtype=torch.float32, device="cpu")
    fills: dict[TensorSupplyType, Callable[[], Any]] = {
        TensorSupplyType.Integer: lambda: values.random_(low, high),
        TensorSupplyType.Uniform: lambda: values.uniform_(-1, 1),
        TensorSupplyType.Normal: lambda: values.normal_(-1, 1),
        TensorSupplyType.Randn: values.normal_,
        TensorSupplyType.Zero: values.zero_,
        TensorSupplyType.One: lambda: values.fill_(1),
    }
    return fills[kind]().to(parameter.dtype).to("npu")


def torch_assert_close(
    tensor_a: Any,
    tensor_b: Any,
    rtol: float = 1e-2,
    atol: float = 1e-3,
    max_mismatched_ratio: float = 1e-3,
    verbose: bool = False,
    equal_nan: bool = True,
    check_device: bool = True,
    check_dtype: bool = True,
    check_layout: bool = True,
    check_stride: bool = False,
    base_name: str = "LHS",
    ref_name: str = "RHS",
) -> bool:
    """Like torch's, but a share of the elements may differ."""
    if tensor_a.shape != tensor_b.shape or (check_dtype and tensor_a.dtype != tensor_b.dtype):
        raise AssertionError(
            f"{base_name} is {tensor_a.dtype} {tuple(tensor_a.shape)}, "
            f"but {ref_name} is {tensor_b.dtype} {tuple(tensor_b.shape)}"
        )
    actual, expected = tensor_a.cpu().double(), tensor_b.cpu().double()
    wrong = int((~actual.isclose(expected, rtol, atol, equal_nan)).sum())
    if wrong > actual.numel() * max_mismatched_ratio:
        raise AssertionError(
            f"{wrong} of {actual.numel()} elements differ between {base_name} and {ref_name}, "
            f"by up to {float((actual - expected).abs().max()):.6g}"
        )
    return True


class Profiler:
    def __init__(self, func: Callable[..., Any], inputs: list[Parameter], supply_type: TensorSupplyType) -> None:
        self.func = func
        self.supply_type = supply_type
        self._inputs = inputs

    def __call__(self, *args: Any) -> Any:
        return self.func(*args)

    def _get_inputs(self, given: Sequence[Any] | None = None) -> Sequence[Any]:
        return [supply(each, self.supply_type) for each in self._inputs] if given is None else given

    def assert_allclose(
        self,
        reference_program: Callable[..., Any],
        input_tensors: Sequence[Any] | None = None,
        atol: float = 1e-2,
        rtol: float = 1e-2,
        max_mismatched_ratio: float = 0.01,
    ) -> None:
        def check(outputs: list[Any], references: list[Any]) -> None:
            for output, reference in zip(outputs, references, strict=True):
                torch_assert_close(
                    output,
                    reference,
                    rtol,
                    atol,
                    max_mismatched_ratio,
                    base_name="the kernel",
                    ref_name="the reference",
                )

        self.manual_assert_close(reference_program, input_tensors, check)

    def manual_assert_close(
        self,
        reference_program: Callable[..., Any],
        input_tensors: Sequence[Any] | None,
        manual_check_prog: Callable[[list[Any], list[Any]], object],
    ) -> None:
        inputs = self._get_inputs(input_tensors)
        references, outputs = _listed(reference_program(*inputs)), _listed(self.func(*inputs))
        if len(outputs) != len(references):
            raise AssertionError(f"the kernel gives {len(outputs)} outputs, but the reference {len(references)}")
        manual_check_prog(outputs, references)

    def assert_consistent(self, repeat: int = 10) -> None:
        inputs = self._get_inputs()
        for _ in range(repeat):
            self.assert_allclose(self.func, inputs, atol=1e-8, rtol=1e-5, max_mismatched_ratio=0)

    def run_once(self, func: Callable[..., Any] | None = None) -> Any:
        return (func or self.func)(*self._get_inputs())

    def do_bench(
        self,
        func: Callable[..., Any] | None = None,
        warmup: float = 25,
        rep: float = 100,
        n_warmup: int = 1,
        n_repeat: int = 1,
        input_tensors: Sequence[Any] | None = None,
    ) -> Any:
        call = functools.partial(func or self.func, *self._get_inputs(input_tensors))
        return do_bench(call, warmup, rep, n_warmup, n_repeat)


def _listed(outputs: Any) -> list[Any]:
    return [] if outputs is None else list(outputs) if isinstance(outputs, list | tuple) else [outputs]
