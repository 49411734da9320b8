"""Matmul and softmax again, in a process where neither side may use more than AVX2."""

import multiprocessing
import os
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from unittest import mock

from harness import Row, threads
from pl_kernels import softmax_row
from pl_matmuls import float_rows

from tilewright import _core

TITLE = "With both sides held to AVX2"
CAPS = {
    "TILEWRIGHT_ISA": "avx2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
}


def measure() -> list[Row]:
    with threads(1):
        return [*float_rows([], ", AVX2"), softmax_row([], ", AVX2")]


def rows() -> Iterator[Row]:
    # Where AVX2 is the best there is, the other suites have these rows.
    if "avx2" not in _core.supported_isas()[1:]:
        return
    with mock.patch.dict(os.environ, CAPS), ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as child:
        yield from child.submit(measure).result()
