"""`pytest --tilewright` on a user's tests."""

import sys

import pytest

# The plugin is named, so that this also works where the package's metadata is not installed.
PYTEST = [sys.executable, "-m", "pytest", "-q", "-rA", "-p", "tilewright._pytest"]

TESTS = """
    import multiprocessing

    import numpy as np
    import tilelang
    import tilelang.language as T

    def copy(ordered):
        @T.prim_func
        def kernel(X: T.Tensor((64,)), Y: T.Tensor((64,))):
            with T.Kernel(1, is_npu=True) as (_, lane), T.Scope("V"):
                tile = T.alloc_ub((32,), "float32")
                T.copy(X[lane * 32], tile)
                if ordered:
                    T.barrier_all()
                T.copy(tile, Y[lane * 32])

        x, y = np.arange(64, dtype=np.float32), np.zeros(64, np.float32)
        tilelang.compile(kernel)(x, y)
        assert (x == y).all()

    def test_unordered():
        copy(False)

    def test_ordered():
        copy(True)

    def test_unordered_again():
        copy(False)

    def test_unordered_in_a_child():
        child = multiprocessing.get_context("fork").Process(target=copy, args=[False])
        child.start()
        child.join()
"""


@pytest.fixture
def run_tests(call, tmp_path):
    (tmp_path / "conftest.py").write_text("import tilelang")
    return lambda *options: call(*PYTEST, *options, "script.py", script=TESTS, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")


def test_it_does_nothing_unless_asked(run_tests):
    assert "No module named 'tilelang'" in run_tests().stderr


def test_the_switch_turns_the_drop_ins_on_before_conftest_and_leaves_the_path_alone(run_tests):
    assert "4 passed" in run_tests("--tilewright").stdout


def test_check_fails_each_test_that_has_a_finding(run_tests):
    result = run_tests("--tilewright=check")
    assert "3 failed, 1 passed" in result.stdout
    assert "PASSED script.py::test_ordered" in result.stdout
    assert "script.py:16:13: error[missing-sync]" in result.stdout
