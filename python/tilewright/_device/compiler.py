"""`torch.compile` for graphs on the npu. Whichever backend is named, the traced graph runs as it stands."""

from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import torch

from tilewright._device import internals
from tilewright._import_hook import finder


class _OptionGroup(SimpleNamespace):
    """Tuning options, nested to any depth. They can be set, and change nothing."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return vars(self).setdefault(name, _OptionGroup())


class CompilerConfig(_OptionGroup):
    mode = "max-autotune"


def get_npu_backend(
    *, compiler_config: CompilerConfig | None = None, custom_decompositions: object = None
) -> Callable[..., Any]:
    return run_as_traced


def run_as_traced(graph: torch.fx.GraphModule, inputs: Sequence[Any], **options: Any) -> Callable[..., Any]:
    return graph.forward


def register() -> None:
    inductor = internals.InductorBackend
    compile_with_inductor = inductor.__call__

    def compile_graph(self: Any, graph: torch.fx.GraphModule, inputs: Sequence[Any], **options: Any) -> Any:
        values = (node.meta.get("example_value") for node in graph.graph.nodes)
        if any(isinstance(value, torch.Tensor) and value.device.type == "npu" for value in values):
            return run_as_traced(graph, inputs)
        return compile_with_inductor(self, graph, inputs, **options)

    inductor.__call__ = compile_graph
    # Importing the compiler takes seconds, so the names wait for a script that does.
    finder.after_import("torch._dynamo", _register_vendor_backends)


def _register_vendor_backends() -> None:
    for name in ("npu", "npugraphs", "npugraph_ex"):
        internals.register_compiler(name, run_as_traced)
