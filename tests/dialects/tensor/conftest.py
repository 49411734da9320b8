import pypto
import pytest
import torch


@pytest.fixture(autouse=True)
def _seeded_with_default_options():
    torch.manual_seed(0)
    yield
    pypto.reset_options()


def _trace(operation, inputs, expected):
    outputs = [torch.zeros(each.shape or (1,), dtype=each.dtype) for each in expected]
    tensors = [pypto.from_torch(each) for each in (*inputs, *outputs)]
    with pypto.function("under_test", *tensors):
        pypto.set_cube_tile_shapes([32, 32], [64, 64], [32, 32])
        results = operation(*tensors[: len(inputs)])
        results = results if isinstance(results, tuple) else (results,)
        for result, output in zip(results, tensors[len(inputs) :], strict=True):
            assert result.shape == output.shape
            output[:] = result
    pypto.runtime._device_run_once_data_from_host(*tensors)
    return outputs


@pytest.fixture
def agrees():
    """Runs an operation as a kernel, and compares its shapes, dtypes and values with the oracle's."""

    def compare(operation, oracle, *inputs, **tolerances):
        expected = oracle(*(each.clone() for each in inputs)) if callable(oracle) else oracle
        expected = expected if isinstance(expected, tuple) else (expected,)
        for actual, wanted in zip(_trace(operation, inputs, expected), expected, strict=True):
            if wanted.dtype.is_floating_point and wanted.itemsize == 1:
                actual, wanted = actual.view(torch.uint8), wanted.view(torch.uint8)
            torch.testing.assert_close(actual, wanted.reshape(actual.shape), equal_nan=True, **tolerances)

    return compare
