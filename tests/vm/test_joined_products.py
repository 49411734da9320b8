"""Steps of a matmul that are joined, on factors whose packing is kept, give the bits that they give one by one."""

import ml_dtypes
import numpy as np
import pytest

from tilewright import _core, _runtime, _settings
from tilewright._staging import building, emit, region

DTYPES = {"f32": np.float32, "f16": np.float16, "bf16": ml_dtypes.bfloat16, "i8": np.int8, "i32": np.int32}
NAMES = {np.dtype(host): name for name, host in DTYPES.items()}
HEIGHT, TILES = 34, 4


def program_of(build, *arrays):
    with building("product", _core.Location(__file__, 1)) as builder:
        build(*(builder.parameter("p", _core.Type(NAMES[each.dtype], each.shape)) for each in arrays))
        return _runtime.Program(builder.finish())


def launch(program, *arrays):
    program.launch([_runtime.as_array(each, "p") for each in arrays])


def part(view, row, column, rows, columns):
    return emit("slice", view, [row, column], [rows, columns], [rows, columns])


def factor(random, dtype, rows, columns):
    values = (random.standard_normal((rows, columns)) * 30).astype(DTYPES[dtype])
    if dtype == "bf16" and random.random() < 0.4:
        values[rows // 2, columns // 2] = 2.0**-130
    return np.asfortranarray(values) if random.random() < 0.3 else values


def stepwise(a, b, steps):
    """Each step is a launch of its own, which has nothing to join or keep."""
    total = np.zeros((len(a), b.shape[1]), np.int32 if a.dtype == np.int8 else np.float32)
    for index, (start, depth) in enumerate(steps):
        arrays = a[:, start : start + depth], b[start : start + depth], total
        launch(program_of(lambda x, y, z, adds=index > 0: emit("matmul", x, y, adds, into=z), *arrays), *arrays)
    return total


def random_steps(random):
    """Mostly adjacent and equally deep."""
    steps, start, usual = [], 0, int(random.choice([16, 48, 64, 300]))
    for _ in range(random.integers(2, 12)):
        start += int(random.choice([0, 16], p=[0.9, 0.1]))
        steps.append((start, usual if random.random() < 0.8 else int(random.choice([5, 128, 512]))))
        start += steps[-1][1]
    return steps, start


@pytest.mark.parametrize("isa", _core.supported_isas()[:2])
@pytest.mark.parametrize("seed", range(32))
def test_random_steps_give_the_same_bits(seed, isa):
    random = np.random.default_rng(seed)
    dtype, width = list(DTYPES)[seed % 4], int(random.choice([70, 128, 200]))
    steps, depth = random_steps(random)
    seen = int(random.integers(len(steps)))
    a, *rights = (factor(random, dtype, *shape) for shape in [(HEIGHT * TILES, depth), (depth, width), (depth, width)])

    def build(a, first, second, *outputs):
        with region("for", 0, HEIGHT * TILES, HEIGHT) as (row,), region("task"):
            totals = [emit("alloc", [HEIGHT, width], dtype=outputs[0].type.dtype, space="tile") for _ in range(2)]
            for index, (start, count) in enumerate(steps):
                for b, total in zip((first, second), totals, strict=True):
                    x, y = part(a, row, start, HEIGHT, count), part(b, start, 0, count, width)
                    emit("matmul", x, y, index > 0, into=total)
                if index == seen:
                    emit("copy", totals[0], into=part(outputs[2], row, 0, HEIGHT, width))
            for total, output in zip(totals, outputs, strict=False):
                emit("copy", total, into=part(output, row, 0, HEIGHT, width))

    with _settings.override(isa=isa, threads=1 + seed // 4 % 3):
        expected = [*(stepwise(a, b, steps) for b in rights), stepwise(a, rights[0], steps[: seen + 1])]
        outputs = [np.zeros_like(each) for each in expected]
        launch(program_of(build, a, *rights, *outputs), a, *rights, *outputs)
    for output, each in zip(outputs, expected, strict=True):
        np.testing.assert_array_equal(output.view(np.uint32), each.view(np.uint32))


@pytest.mark.parametrize("changed_through", ["nothing", "itself", "another name"])
def test_a_factor_that_changes_is_packed_again(changed_through):
    a, b, other = np.random.default_rng(0).integers(-3, 4, (3, 128, 128)).astype(np.float32)
    other = b if changed_through == "another name" else other
    out = np.zeros((5, 128, 128), np.float32)

    def build(a, b, other, out):
        changed = b if changed_through == "itself" else other
        with region("for", 0, 5 * 128, 128) as (row,):
            emit("matmul", a, b, False, into=part(out, row, 0, 128, 128))
            emit("add", changed, 1.0, into=changed)

    arrays = a, b, other, out.reshape(-1, 128)
    program = program_of(build, *arrays)
    for _ in range(2):
        b += 2
        expected = [a @ (b + turn * (changed_through != "nothing")) for turn in range(5)]
        launch(program, *arrays)
        np.testing.assert_array_equal(out, expected)


def test_a_product_is_finished_before_its_sums_are_a_factor_or_an_element_is_read():
    a = np.random.default_rng(0).integers(-2, 3, (32, 32)).astype(np.float32)
    out, element = np.zeros_like(a), np.zeros(1, np.float32)

    def build(a, out, element):
        cube = emit("matmul", emit("matmul", a, a, False), a, False)
        emit("store", emit("load", cube, [3, 4]), [0], into=element)
        emit("matmul", a, cube, False, into=out)

    launch(program_of(build, a, out, element), a, out, element)
    np.testing.assert_array_equal(out, np.linalg.matrix_power(a, 4))
    assert element[0] == (a @ a @ a)[3, 4]
