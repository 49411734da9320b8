import linecache
import traceback

import numpy as np
import pypto.language as pl
import pytest
from pypto.backend.pto_backend import PartialCodegenError

from tilewright import KernelError

KERNEL = """
@pl.jit
def kernel(x: pl.Tensor, index: pl.Tensor, out: pl.Out[pl.Tensor]):
    with pl.at(level=pl.Level.CORE_GROUP):
        {}
"""


def launch(kernel):
    kernel(np.ones((4, 8), np.float32), np.int32([0, 9]), np.zeros((4, 8), np.float32))


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("out[:] = pl.add(x, x[:, :4])", "4x8 and 4x4"),
        ("out[:] = pl.cast(x, pl.FP16)", "f16.*f32"),
        ("out[0:2] = x", r"does not fit a window of shape \[2, 8\]"),
        ("out[:] = pl.row_summ(x)", "did you mean `row_sum`"),
        ("out[:] = pl.exp(xx)", "did you mean `x`"),
        ("out[:] = pl.add(x)", r"add\(\) missing 1 required"),
        ("out[:] = pl.exp(3.0)", "a tensor or a tile is needed here, got a scalar"),
        ("out[:] = pl.load(x, [0], [4, 8])", "one entry for each of its 2 axes"),
        ("out[:] = pl.load(x, [index[1], 0], [4, 8])", "9"),
        ("pl.store(x, [1, 0], out)", "4x8"),
        ("out[0, 0] = index[1] // index[0]", "zero"),
        ("out[:] = x[::2]", "without a step"),
        ("out[:] = pl.cast(x, 'FP32')", "a dtype is needed"),
        ("out[:] = pl.cast(x, pl.INT4)", "does not take INT4"),
        ("out[:] = pl.cast(x, pl.FP4)", "FP4 needs the Ascend950 backend"),
        ("pl.rsqrt(pl.load(x, [0, 0], [4, 8]), True)", "`high_precision` is not supported for a tile"),
        ("pl.system.sync_wait(3, pipe=pl.PipeType.V)", "ahead of its `sync_set`"),
        ("out[:] = pl.max(x, x)", "pl.maximum"),
        ("out[:] = pl.row_expand_mul(x, x)", r"must be \[rows, 1\]"),
        ("pl.system.task_dummy(deps=[x])", "`deps` cannot hold"),
        ("pl.spmd(2)", "cannot be inside code that runs on a core"),
        ("pl.tpush_to_aiv(x, split=0)", "`tpush_to_aiv` outside the AIC and AIV functions"),
        ("for i, (a,) in pl.range(2, init_values=(0,)): pass", "carries 1 values, but its body yields 0"),
        ("for i in pl.unroll(index[1]): pass", "known only at run time"),
        ("global y", "`Global` syntax is not supported"),
    ],
)
def test_a_mistake_shows_its_line_and_a_remedy(line, expected):
    with pytest.raises(KernelError, match=expected) as caught:
        launch(pl.parse(KERNEL.format(line)))
    error = caught.value
    assert linecache.getline(error.file, error.line).strip() == line
    assert error.hint
    assert "^" in str(error)
    assert len(traceback.extract_tb(error.__traceback__)) <= 3


def test_arithmetic_needs_a_core():
    @pl.jit
    def kernel(x: pl.Tensor, index: pl.Tensor, out: pl.Out[pl.Tensor]):
        out[:] = pl.exp(x)

    with pytest.raises(KernelError, match="orchestration"):
        launch(kernel)


def test_an_output_that_is_only_rebound_is_refused():
    with pytest.raises(PartialCodegenError, match=r"out\[:\] = "):
        launch(pl.parse(KERNEL.format("out = pl.exp(x)")))


ROWS = pl.dynamic("ROWS")


@pl.jit
def shift(x: pl.Tensor[[ROWS, 8], pl.FP32], by: pl.Scalar[pl.INT32], out: pl.Out[pl.Tensor[[ROWS, 8], pl.FP32]]):
    with pl.at(level=pl.Level.CORE_GROUP):
        out[:] = pl.add(x, by)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (lambda x, out: (x[:, :4], 1, out), r"`x` of `shift` is declared .* shape is \[4, 4\]"),
        (lambda x, out: (x.astype("f2"), 1, out), "dtype is FP16"),
        (lambda x, out: (x[:2], 1, out), "ROWS is 4 there and 2 in `x`"),
        (lambda x, out: (x, out), "missing a required argument"),
        (lambda x, out: (x, 1.5, out), "`by` is declared as a scalar of INT32, but got 1.5"),
        (lambda x, out: (x.tolist(), 1, out), "`x` cannot be used as a tensor"),
        (lambda x, out: (x[:2], 1, out[::2]), "`out`, which is not contiguous"),
        (lambda x, out: (x, 1, np.broadcast_to(out, out.shape)), "`out`.*read-only"),
    ],
)
def test_a_refused_launch_names_the_argument_and_writes_nothing(arguments, expected):
    x, out = np.ones((4, 8), np.float32), np.zeros((4, 8), np.float32)
    with pytest.raises(KernelError, match=expected) as caught:
        shift(*arguments(x, out))
    assert caught.value.file == __file__
    assert not out.any()
