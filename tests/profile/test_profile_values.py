"""Profiling changes no result, and without values it still follows the kernel's real path."""

import numpy as np
import pypto.language as pl
import pytest
import tilelang
import tilelang.language as T

import tilewright


@T.prim_func
def follows_its_data(X: T.Tensor((64,), "float32"), Counter: T.Tensor((8,), "int32"), Y: T.Tensor((64,), "float32")):
    with T.Kernel(1, is_npu=True) as (_, lane), T.Scope("V"):
        given, doubled, other = (T.alloc_ub(64, "float32") for _ in range(3))
        rounds = T.alloc_ub(64, "int32")
        if lane == 0:
            T.copy(X, given)
            T.tile.mul(doubled, given, 2.0)
            T.tile.cast(rounds, doubled, "CAST_RINT", 64)
            T.tile.fill(other, 0.0)
            for _ in T.serial(rounds[3]):
                T.tile.add(other, other, given)
            T.copy(other, Y)
            Counter[0] = Counter[0] + 1


def run(first, **options):
    x, counter, y = np.full(64, first, np.float32), np.zeros(8, np.int32), np.full(64, -1, np.float32)
    with tilewright.profile(**options) as kernels:
        tilelang.compile(follows_its_data)(x, counter, y)
    return kernels[0].modelled_us, counter[0], y[0]


def test_a_profiled_launch_has_its_effects_once():
    assert run(50)[1:] == (1, 5000)


def test_without_values_only_what_steers_is_computed():
    time_us, counter, y = run(50, values=False)
    assert (counter, y) == (1, -1)
    assert time_us == run(50)[0] < run(500, values=False)[0]


def test_launches_are_counted_by_shape(exponentials):
    small, large = exponentials(4, 64), exponentials(64, 64)
    with tilewright.profile() as kernels:
        small(), large(), small(), exponentials(4, 64)()
    assert [(each.name, each.chip, each.launches) for each in kernels] == [
        ("exponentials", "a3", 3),
        ("exponentials", "a3", 1),
    ]
    assert "us modelled on a3" in str(kernels[0])


@pytest.mark.parametrize("values", [True, False])
def test_a_kernel_that_cannot_be_lowered_runs_and_says_why(values, capsys):
    @pl.jit
    def huge(x: pl.Tensor[[512, 512], pl.FP32], out: pl.Out[pl.Tensor[[512, 512], pl.FP32]]):
        with pl.at(level=pl.Level.CORE_GROUP):
            pl.store(pl.exp(pl.load(x, [0, 0], [512, 512])), [0, 0], out)

    huge.name = f"huge_{values}"
    x, out = np.zeros((2, 512, 512), np.float32)
    with tilewright.profile(values=values) as kernels:
        huge(x, out)
    assert kernels == [] and (out == 1).all()
    assert "is not modelled" in capsys.readouterr().err


def test_a_check_and_a_profile_share_a_launch(exponentials):
    with tilewright.check() as findings, tilewright.profile() as kernels:
        exponentials(4, 64)()
    assert findings == [] and len(kernels) == 1
