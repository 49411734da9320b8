"""How long lowering and emitting take, and how that grows with the length of a kernel."""

from collections.abc import Iterator
from functools import partial

from harness import Row, median_seconds, time_limit, time_ratio

from tilewright import _core

TITLE = "Lowering"
STEP = """
%top{n} = reduce_max %x {tiles}
%lower{n} = sub %x, %top{n} {tiles}
%weights{n} = exp %lower{n} {tiles}
%product{n} = matmul %weights{n}, %x, false
add %product{n}, %y into %y {tiles}
"""
VECTOR_STEP = STEP.replace("matmul %weights{n}, %x, false", "mul %weights{n}, %x")


def kernel(steps: int, form: str) -> _core.Kernel:
    """Steps of attention: each a task on tiles, or a run of ops on whole tensors, or all one task with no product."""
    step = {"tasks on tiles": f"task {{{{{STEP}}}}}\n", "whole tensors": STEP}.get(form)
    tiles = "[tiles = [16, 64]]" if form == "whole tensors" else ""
    body = "".join((step or VECTOR_STEP).format(n=n, tiles=tiles) for n in range(steps))
    if step is None:
        body = f"task {{{body}}}\n"
    text = f"tilewright-ir 1\nkernel @steps(%x: global<64x64xf32>, %y: global<64x64xf32>) {{\n{body}}}\n"
    return _core.parse_kernel(text, "steps.tw")


def lower(original: _core.Kernel) -> None:
    final = original.clone()
    final.lower("a3")
    final.emit_cpp("a3")


def rows() -> Iterator[Row]:
    for name in ("tasks on tiles", "whole tensors", "one task"):
        short, long = (partial(lower, kernel(steps, name)) for steps in (20, 200))
        yield time_limit(f"Lowering and emitting 100 ops, {name}", median_seconds(short)[0], 0.1)
        yield time_ratio(f"Lowering and emitting 1000 ops, {name}", long, "100 ops", short, 15)
