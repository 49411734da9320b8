"""Following a loop over scalars as a whole, and computing values after the check, change no verdict and no value."""

from contextlib import suppress

import numpy as np
import pytest
import tilelang
import tilelang.language as T

import tilewright
from tilewright import _settings


def by_elements(count, mistake):
    filled = count - 8 if mistake == "short load" else count

    @T.prim_func
    def kernel(X: T.Tensor((count,), "float32"), Y: T.Tensor((count,), "float32")):
        with T.Kernel(1, is_npu=True) as (_, lane), T.Scope("V"):
            given, scaled = T.alloc_ub((count,), "float32"), T.alloc_ub((count,), "float32")
            if lane == 0:
                T.copy(X[0:filled], given[0:filled])
                if mistake != "no wait before":
                    T.barrier_all()
                for i in T.serial(count + 1 if mistake == "one too many" else count):
                    element = given[i]
                    doubled = element * 2.0
                    scaled[i] = doubled + 1.0
                if mistake != "no wait after":
                    T.barrier_all()
                T.copy(scaled, Y)

    no_added_flags = {tilelang.PassConfigKey.TL_ASCEND_AUTO_SYNC_VS: False}
    return tilelang.compile(kernel, out_idx=[1], target="pto", pass_configs=no_added_flags)


def verdict(count, mistake):
    x = np.arange(count, dtype=np.float32)
    with tilewright.check() as findings:
        try:
            y = by_elements(count, mistake)(x)
            np.testing.assert_array_equal(y[:-8], x[:-8] * 2 + 1)
        except tilewright.KernelError:
            assert mistake == "one too many"
    return sorted((each.kind, each.severity, each.line) for each in findings if each.kind != "coverage")


@pytest.mark.parametrize(
    ("mistake", "kind"),
    [
        ("none", None),
        ("no wait before", "missing-sync"),
        ("no wait after", "missing-sync"),
        ("short load", "uninitialised"),
        ("one too many", "out-of-bounds"),
    ],
)
def test_a_long_loop_has_the_findings_of_a_short_one(mistake, kind):
    short = verdict(16, mistake)
    assert {each[0] for each in short} == {kind} - {None}
    assert verdict(4096, mistake) == short


@pytest.mark.parametrize("by_scalar", [False, True])
@pytest.mark.parametrize("is_ordered", [False, True])
def test_a_checked_launch_updates_its_argument_once(by_scalar, is_ordered):
    @T.prim_func
    def increment(X: T.Tensor((64,), "float32")):
        with T.Kernel(1, is_npu=True) as (_, lane), T.Scope("V"):
            tile = T.alloc_ub((32,), "float32")
            if lane == 0:
                T.copy(X[0:32], tile)
                if is_ordered:
                    T.barrier_all()
                T.tile.add(tile, tile, 1.0)
                T.barrier_all()
                T.copy(tile, X[0:32])
                if by_scalar:
                    X[63] = X[63] + 1.0

    x = np.zeros(64, np.float32)
    with tilewright.check() as findings:
        tilelang.compile(increment)(x)
    assert x.tolist() == [1] * 32 + [0] * 31 + [by_scalar]
    assert ("missing-sync" in [each.kind for each in findings]) != is_ordered


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("mistake", [None, "missing-sync", "out-of-bounds"])
def test_values_that_are_computed_during_the_check_are_undone_if_it_finds_anything(threads, mistake):
    blocks, size = 256, 1024

    @T.prim_func
    def increment(X: T.Tensor((blocks * size,), "float32")):
        with T.Kernel(blocks, is_npu=True) as (block, lane), T.Scope("V"):
            tile = T.alloc_ub((size,), "float32")
            if lane == 0:
                T.copy(X[block * size], tile)
                if mistake != "missing-sync":
                    T.barrier_all()
                T.tile.add(tile, tile, 1.0)
                T.barrier_all()
                T.copy(tile, X[block * size])
                if mistake == "out-of-bounds":
                    T.barrier_all()
                    tile[block * 8] = 0.0

    x = np.zeros(blocks * size, np.float32)
    with _settings.override(threads=threads), tilewright.check() as findings, suppress(tilewright.KernelError):
        tilelang.compile(increment)(x)
    assert {each.kind for each in findings} - {"coverage"} == {mistake} - {None}
    finished = size // 8 + 1 if mistake == "out-of-bounds" else blocks
    np.testing.assert_array_equal(x, np.arange(len(x)) < finished * size)
