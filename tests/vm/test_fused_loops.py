"""A chain of ops gives the bits that its ops do when each is a kernel of its own."""

import ml_dtypes
import numpy as np
import pytest

from tilewright import _core, _runtime, _settings
from tilewright._staging import building, emit

DTYPES = {"f32": np.float32, "f16": np.float16, "bf16": ml_dtypes.bfloat16}
NAMES = {np.dtype(host): name for name, host in DTYPES.items()}
UNARY = ["neg", "abs", "relu", "recip", "sqrt", "rsqrt", "exp", "tanh", "copy"]
BINARY = ["add", "sub", "mul", "div", "min", "max"]
SPECIAL = [0.0, -0.0, np.inf, -np.inf, np.nan, 1e-41, 3e38, 65519.0, 2.0**-70, 88.5, -87.5]


def launch(build, inputs, outputs, isa):
    """`build` turns the inputs into one value for each output."""
    arrays = [*inputs, *outputs]
    with building("chain", _core.Location(__file__, 1)) as builder:
        views = [builder.parameter("p", _core.Type(NAMES[each.dtype], each.shape)) for each in arrays]
        for value, target in zip(build(*views[: len(inputs)]), views[len(inputs) :], strict=True):
            emit("copy", value, into=target)
        kernel = builder.finish()
    with _settings.override(isa=isa):
        _runtime.Program(kernel).launch([_runtime.as_array(each, "p") for each in arrays])
    return outputs


def alone(op, operands, attributes, isa):
    shape = np.broadcast_shapes(*(each.shape for each in operands))
    out = np.empty(
        (shape[0], 1) if op == "reduce_sum" else shape, DTYPES.get(attributes.get("dtype"), operands[0].dtype)
    )
    return launch(lambda *views: [emit(op, *views, **attributes)], operands, [out], isa)[0]


def assert_same_bits(actual, expected):
    actual, expected = actual.astype(np.float32), expected.astype(np.float32)
    np.testing.assert_array_equal(np.isnan(actual), np.isnan(expected))
    np.testing.assert_array_equal(*(each[~np.isnan(expected)].view(np.uint32) for each in (actual, expected)))


def random_inputs(random):
    rows, columns = (
        int(random.choice([2, 5, 8, 33])),
        int(random.choice([1, 7, 24, 64, 128, 200, 256, 1024, 1105, 2500])),
    )
    inputs = []
    for dtype in DTYPES.values():
        for shape in ((rows, columns), (rows, columns), (1, columns), (rows, 1)):
            values = random.standard_normal(shape)
            if random.random() < 0.2:
                values[0, : len(SPECIAL)] = random.permutation(SPECIAL)[: shape[1]]
            with np.errstate(over="ignore"):
                inputs.append(values.astype(dtype))
    return inputs


def random_step(random, values):
    """Mostly goes on from the latest value, as kernels do."""
    full = [index for index, each in enumerate(values) if len(each) > 1]
    first = full[-1] if random.random() < 0.7 else int(random.choice(full))
    kind = random.choice(["unary", "binary", "cast", "sum"], p=[0.25, 0.5, 0.15, 0.1])
    if kind == "binary":
        second = int(random.choice([index for index, each in enumerate(values) if each.dtype == values[first].dtype]))
        return str(random.choice(BINARY)), [first, second][:: random.choice([1, -1])], {}
    if kind == "cast":
        return "cast", [first], {"dtype": str(random.choice(list(DTYPES)))}
    return ("reduce_sum", [first], {"axis": 1}) if kind == "sum" else (str(random.choice(UNARY)), [first], {})


@pytest.mark.parametrize("isa", _core.supported_isas()[:2])
@pytest.mark.parametrize("seed", range(100))
def test_a_random_chain_gives_the_bits_of_its_ops(seed, isa):
    random = np.random.default_rng(seed)
    inputs = random_inputs(random)
    values, steps = list(inputs), []
    for _ in range(random.integers(2, 20)):
        op, operands, attributes = random_step(random, values)
        steps.append((op, operands, attributes))
        values.append(alone(op, [values[index] for index in operands], attributes, isa))
    kept = [index for index in range(len(inputs), len(values)) if random.random() < 0.3 or index == len(values) - 1]

    def chain(*views):
        views = list(views)
        for op, operands, attributes in steps:
            views.append(emit(op, *(views[index] for index in operands), **attributes))
        return [views[index] for index in kept]

    results = launch(chain, inputs, [np.zeros_like(values[index]) for index in kept], isa)
    for result, index in zip(results, kept, strict=True):
        assert_same_bits(result, values[index])


@pytest.mark.parametrize("skew", [0, 3])
def test_an_output_larger_than_the_caches_is_written_whole(skew):
    x = np.random.default_rng(0).standard_normal((2100, 1040), np.float32)
    room = np.zeros(x.size + 32, np.float32)
    out = room[-room.ctypes.data % 64 // 4 + skew :][: x.size].reshape(x.shape)
    launch(lambda view: [emit("abs", emit("add", view, view))], [x], [out], "")
    np.testing.assert_array_equal(out, np.abs(x + x))
    assert np.count_nonzero(room) == np.count_nonzero(out)


def test_a_column_that_is_turned_into_a_row_and_back_keeps_its_values():
    x = np.random.default_rng(0).random((8, 256), np.float32)

    def chain(view):
        row = emit("reshape", emit("reduce_max", view, axis=1), [1, 8])
        shared = emit("sqrt", row)
        return [
            emit("div", view, emit("reshape", emit("mul", emit("neg", row), each), [8, 1])) for each in (row, shared)
        ] + [shared]

    plain, rooted, row = launch(chain, [x], [*np.zeros((2, 8, 256), np.float32), np.zeros((1, 8), np.float32)], "")
    top = x.max(1, keepdims=True)
    np.testing.assert_array_equal(plain, x / (-top * top))
    np.testing.assert_array_equal(rooted, x / (-top * np.sqrt(top)))
    np.testing.assert_array_equal(row, np.sqrt(top).T)
