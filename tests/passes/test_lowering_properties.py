"""Random kernels give the same bits after every pass of lowering as before the first."""

from contextlib import nullcontext

import numpy as np
import pytest

from tilewright import _core, _runtime
from tilewright._staging import at, builder, building, emit, region

SIDE = 160
# Every value is a small whole number, so sums are exact in any order, and in bf16 too.
MODULUS = 7.0


class Writer:
    """Adds random statements on matrices of one shape. With `tiles` they are whole tensors, and else tiles."""

    def __init__(self, random, parameters, shape, tiles):
        self.random, self.parameters, self.shape, self.tiles = random, parameters, shape, tiles
        self.values = [self.load(shape)]

    def pick(self, choices):
        return choices[self.random.integers(len(choices))]

    def compute(self, op, *operands, **options):
        if self.tiles:
            options["tiles"] = [16, 32, 16, 64, 16, 48] if op == "matmul" else self.tiles
        return emit(op, *operands, **options)

    def window(self, shape, ragged=False):
        offsets = [self.pick([0, 3, SIDE - size + (size // 3 if ragged else 0)]) for size in shape]
        tensor = self.pick(self.parameters)
        if self.random.random() < 0.15:
            tensor = emit("permute", tensor, axes=[1, 0])
        return emit("slice", tensor, offsets, shape, shape, bounds="clamp")

    def load(self, shape):
        return self.compute("copy", self.window(shape, ragged=self.random.random() < 0.3))

    def operand(self):
        return self.pick(self.values[-4:]) if self.random.random() < 0.8 else self.load(self.shape)

    def small(self, value):
        return self.compute("mod", value, MODULUS)

    def padded(self):
        return self.compute("pad", self.operand(), 1.0)

    def elementwise(self):
        return self.small(self.compute(self.pick(["add", "sub", "mul", "max"]), self.operand(), self.operand()))

    def masked(self):
        return self.compute("select", self.compute("lt", self.operand(), 3.0), self.operand(), 2.0)

    def narrow(self):
        x, y = (self.compute("cast", self.operand(), dtype="bf16") for _ in range(2))
        middle = self.compute("cast", self.compute("add", x, y), dtype=self.pick(["f16", "i8", "f32"]))
        return self.small(self.compute("cast", middle, dtype="f32"))

    def reduced(self):
        totals = self.compute(self.pick(["reduce_sum", "reduce_max"]), self.padded(), axis=self.pick([0, 1]))
        return self.small(self.compute("add", self.operand(), totals))

    def scanned(self):
        return self.small(self.compute("cumsum", self.operand(), axis=self.pick([0, 1])))

    def product(self):
        columns = self.shape[1]
        right = self.pick([self.load, self.window])([columns, columns])
        if self.random.random() < 0.5:
            right = emit("permute", right, axes=[1, 0])
        sums = self.compute("matmul", self.operand(), right, False)
        if self.random.random() < 0.3:
            self.compute("matmul", self.load(self.shape), right, True, into=sums)
        return self.small(sums)

    def turned(self):
        return emit("reshape", emit("permute", self.padded(), axes=[1, 0]), self.shape)

    def batched(self):
        rows, columns = self.shape
        stack = emit("reshape", self.padded(), [2, rows // 2, columns])
        tops = self.compute("reduce_max", stack, axis=self.pick([0, 1, 2]))
        return emit("reshape", self.compute("sub", tops, stack), self.shape)

    def unpadded(self):
        part = emit("set_valid", self.operand(), [size - 2 for size in self.shape])
        part = self.compute("neg", emit("slice", self.operand(), [0, 0], self.shape, valid_of(part), bounds="clamp"))
        return emit("set_valid", part, self.shape)

    def positions(self):
        whole = self.small(self.compute("pad", self.load(self.pick([self.shape, [self.shape[0], 1]])), 0.0))
        return emit("broadcast", self.compute("cast", whole, dtype="i32"), self.shape)

    def gathered(self):
        table = emit("slice", self.pick(self.parameters), [0, 0], *[[SIDE, self.shape[1]]] * 2)
        return self.compute("gather", self.pick([table, self.padded()]), self.positions(), axis=0)

    def scattered(self):
        target = self.pick([self.padded, lambda: self.window(self.shape)])()
        values = self.small(self.operand())
        self.compute("scatter", values, self.positions(), into=target, axis=0, combine=self.pick(["replace", "add"]))
        self.compute("mod", target, MODULUS, into=target)
        return self.compute("copy", target)

    def stored(self):
        self.compute("copy", self.operand(), into=self.window(self.shape, ragged=True))
        return self.operand()

    def carried(self):
        variables = [builder().variable(self.values[0].type) for _ in range(2)]
        for variable in variables:
            emit("set", variable, self.operand())
        outer = self.values
        with region("for", 0, 3, 1, kind="pipelined", stages=2) as (step,):
            self.values = [*outer[-1:], *(emit("get", variable) for variable in variables)]
            self.statements(2, nested=True)
            emit("set", variables[0], self.values[-1])
            inner = self.values
            for arm in builder().nest("if", emit("eq", step, 1)):
                with at(arm.end):
                    self.values = list(inner)
                    self.statements(int(self.random.integers(2)), nested=True)
                    emit("set", variables[1], self.operand())
        self.values = outer
        return self.compute("max", *(emit("get", variable) for variable in variables))

    def statements(self, count, nested=False):
        kinds = [self.elementwise, self.elementwise, self.masked, self.narrow, self.reduced, self.scanned]
        kinds += [self.product, self.turned, self.batched, self.unpadded, self.gathered, self.scattered, self.stored]
        for _ in range(count):
            self.values.append(self.pick(kinds if nested else [*kinds, self.carried, self.carried])())


def valid_of(view):
    return [emit("valid", view, axis=axis) for axis in (0, 1)]


def random_kernel(random):
    with building("random", _core.Location(__file__, 1)) as building_now:
        parameters = [building_now.parameter(name, _core.Type("f32", [SIDE, SIDE])) for name in "abc"]
        for _ in range(2):
            tiles = [[8, 16], [32, 32], [0], None, None][random.integers(5)]
            sides = [8, 22, 48, 130] if tiles else [8, 22, 32]
            with region("task") if not tiles or random.random() < 0.3 else nullcontext():
                writer = Writer(random, parameters, [int(random.choice(sides)) for _ in range(2)], tiles)
                writer.statements(int(random.integers(1, 6)))
                writer.compute("copy", writer.values[-1], into=writer.window(writer.shape))
        return building_now.finish()


def run(kernel, initial, poison=False):
    arrays = initial.copy()
    _core.Executable(kernel).run([_runtime.as_array(array, "argument") for array in arrays], 2, poison, print)
    return arrays


@pytest.mark.parametrize("seed", range(100))
def test_every_pass_keeps_the_values(seed):
    random = np.random.default_rng(seed)
    kernel = random_kernel(random)
    initial = random.integers(MODULUS, size=(3, SIDE, SIDE)).astype(np.float32)
    expected = run(kernel, initial)

    stages, chip = {}, ["a3", "a5"][seed % 2]
    kernel.lower(chip, lambda name, text: stages.setdefault(text, name))
    for text, name in stages.items():
        np.testing.assert_array_equal(run(_core.parse_kernel(text, name), initial), expected, f"after {name}")
    np.testing.assert_array_equal(run(kernel, initial, poison=True), expected, "with fresh memory poisoned")
    assert "TSTORE" in kernel.emit_cpp(chip)[0]
