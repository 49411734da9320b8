"""A loop over the chunks of a row gives the same bits when it is done on whole rows."""

import numpy as np
import pytest

import tilewright
from tilewright import _core, _runtime
from tilewright._staging import building, emit, region

ROWS, CHUNK, CHUNKS = 6, 24, 5
COLUMNS = CHUNK * (CHUNKS + 2)


def kernel_of(body, start=0, step=1):
    with building("chunks", _core.Location(__file__, 1)) as builder:
        tensors = [builder.parameter(name, _core.Type("f32", [ROWS, COLUMNS])) for name in "abc"]
        count = builder.parameter("count", _core.Type("i64"))
        factor = emit("set_valid", emit("slice", tensors[0], [0, 0], [ROWS, 1], [ROWS, 1]), [count, 1])
        factor = emit("copy", factor)
        with region("for", start, start + CHUNKS * step, step) as (counter,):
            body(tensors, factor, counter)
        return builder.finish()


def chunk(tensor, column, rows=ROWS, valid=None):
    return emit("slice", tensor, [0, column], [rows, CHUNK], valid or [rows, CHUNK])


def store(value, tensor, column):
    emit("copy", value, into=chunk(tensor, column, valid=[emit("valid", value, axis=axis) for axis in (0, 1)]))


def has_loop(kernel, arguments_are_apart):
    kernel = kernel.clone()
    kernel.optimize(arguments_are_apart)
    return "\n  for " in str(kernel)


@pytest.mark.parametrize("seed", range(150))
def test_a_random_loop_gives_the_bits_that_it_does_unoptimised(seed):
    random = np.random.default_rng(seed)
    start, step = int(random.choice([0, 1])), int(random.choice([1, 2, CHUNK]))

    def body(tensors, factor, counter):
        def place():
            stride = int(random.choice([CHUNK, CHUNK - 1, 0], p=[0.9, 0.05, 0.05])) // step
            offset = emit("mul", emit("sub", counter, start), stride)
            return tensors[random.integers(3)], emit(
                "add", offset, int(random.choice([0, 1, CHUNK], p=[0.8, 0.1, 0.1]))
            )

        value = emit("copy", chunk(*place()))
        for _ in range(random.integers(4)):
            kind = random.choice(
                ["chunk", "row", "column", "scalar", "store", "counter"], p=[0.3, 0.2, 0.2, 0.1, 0.15, 0.05]
            )
            if kind == "store":
                store(value, *place())
            elif kind in ("chunk", "row"):
                value = emit("sub", value, chunk(*place(), rows=ROWS if kind == "chunk" else 1))
            else:
                value = emit(
                    "mul", value, {"column": factor, "scalar": 1.5, "counter": emit("cast", counter, dtype="f32")}[kind]
                )
        store(value, *place())

    kernel = kernel_of(body, start, step)
    plain, program = _core.Executable(kernel), _runtime.Program(kernel)
    initial = random.standard_normal(3 * ROWS * COLUMNS, np.float32)
    size = ROWS * COLUMNS
    for starts, count in [((0, size, 2 * size), ROWS), ((0, size, 2 * size), 4), ((0, 0, 0), ROWS), ((0, 7, 30), ROWS)]:
        results = []
        for launch in (program.launch, lambda arguments: plain.run(arguments, 1, True, print)):
            results.append(memory := initial.copy())
            launch([*(_runtime.as_array(memory[at : at + size].reshape(ROWS, -1), "p") for at in starts), count])
        np.testing.assert_array_equal(*results)


def scale(tensors, factor, counter, shift=0):
    column = emit("add", emit("mul", counter, CHUNK), shift)
    store(emit("mul", emit("mul", chunk(tensors[0], column), factor), chunk(tensors[1], column, 1)), tensors[2], column)


def test_a_loop_is_widened_only_where_its_tensors_are_apart():
    assert not has_loop(kernel_of(scale), arguments_are_apart=True)
    assert has_loop(kernel_of(scale), arguments_are_apart=False)


def test_a_loop_over_rows_that_overlap_keeps_its_order():
    def body(tensors, factor, counter):
        windows = emit("restride", tensors[2], 0, [ROWS, COLUMNS], [CHUNK, 1], dtype="f32")
        scale([*tensors[:2], windows], factor, counter)

    assert has_loop(kernel_of(body), arguments_are_apart=True)


def test_a_last_chunk_past_the_edge_is_still_refused():
    program = _runtime.Program(kernel_of(lambda *given: scale(*given, shift=3 * CHUNK)))
    arrays = [_runtime.as_array(each, "p") for each in np.zeros((3, ROWS, COLUMNS), np.float32)]
    with pytest.raises(tilewright.KernelError, match=f"a window of {ROWS}x{CHUNK} at .* is out of bounds"):
        program.launch([*arrays, ROWS])
