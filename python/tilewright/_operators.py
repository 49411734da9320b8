"""Kernels as `torch.library` operators."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from tilewright._errors import also_caught_as, did_you_mean, user_facing

Kind = Literal["Tensor", "Scalar", "SymInt", "float", "bool", "str"]
"""A type in torch's schemas."""


@dataclass(frozen=True)
class Interface:
    """How a kernel is called. A dialect's kernel gives one from its method `_interface`."""

    parameters: dict[str, Kind]
    written: Sequence[str]
    """The tensors that it may write."""
    result_count: int = 0
    empty_results: Callable[[Sequence[Any]], Any] = lambda arguments: None
    """What a call with these fake tensors would return."""


def kind_of(annotation: object) -> Kind:
    """For a compile-time constant."""
    kinds: dict[object, Kind] = {int: "SymInt", float: "float", bool: "bool", str: "str"}
    return kinds.get(annotation, "Scalar")


@user_facing
def torch_operator(name: str, kernel: Any, *, mutates: Iterable[str] | None = None) -> Any:
    """Registers a kernel of any dialect as the operator `name`, such as "mylib::softmax", and returns that.

    The operator takes and returns what the kernel does. `mutates` names the tensors that it writes, for a kernel
    that does not declare them; otherwise torch is told that it may write any.
    """
    import torch

    if not hasattr(kernel, "_interface"):
        raise also_caught_as(TypeError)(
            f"{kernel!r} is not a kernel",
            "pass a `pl.jit` or `pypto.frontend.jit` function, or what a `tilelang.jit` function returns",
        )
    if name.count("::") != 1:
        raise also_caught_as(ValueError)(
            f"the operator's name, {name!r}, has no namespace", "write it as `mylib::name`"
        )
    interface: Interface = kernel._interface()
    written = list(interface.written if mutates is None else mutates)
    tensors = [parameter for parameter, kind in interface.parameters.items() if kind == "Tensor"]
    for parameter in written:
        if parameter not in tensors:
            hint = did_you_mean(parameter, tensors) or f"give a list of names from: {', '.join(tensors)}"
            raise also_caught_as(ValueError)(f"`mutates` holds {parameter!r}, which is not a tensor parameter", hint)

    def launch(*arguments: Any) -> Any:
        results = kernel(*arguments)
        return tuple(results) if interface.result_count > 1 else results if interface.result_count else None

    operator = torch.library.custom_op(name, launch, mutates_args=written, schema=_schema(interface, written))
    operator.register_fake(lambda *arguments: interface.empty_results(arguments))
    return operator


def _schema(interface: Interface, written: Sequence[str]) -> str:
    parameters = (
        f"Tensor(a{position}!) {name}" if name in written else f"{kind} {name}"
        for position, (name, kind) in enumerate(interface.parameters.items())
    )
    results = ", ".join(["Tensor"] * interface.result_count)
    return f"({', '.join(parameters)}) -> {results if interface.result_count == 1 else f'({results})'}"
