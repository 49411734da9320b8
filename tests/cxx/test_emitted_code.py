"""Emitted C++ and its launcher, built by `tilewright c++`, give the source kernel's values and pass the checker."""

import ctypes
import math
import runpy
import subprocess
from pathlib import Path

import hypothesis
import numpy as np
import pytest
import tilelang
import tilelang.language as T
import torch
from kernel_writers import WRITERS, sources
from test_random_kernels import PERMUTATION, SCALARS, TENSORS, load

import tilewright
from tilewright import KernelError, _core, _emission, _modes, _runtime

EXAMPLES = Path(__file__).parents[2] / "examples"
QUICK_EXAMPLES = {"pl/matmul.py", "pl/softmax.py", "tensor/ragged_batch.py", "tilelang/cube_to_vector.py"}
# Each launch depends on a count in memory, on an extent, and on a view that a variable carries.
STEERED = """tilewright-ir 1
kernel @steered(%x: global<?x16xf32>, %counts: global<2xi32>, %factor: f32) {
  %rows = dim %x
  %loaded: i32 = load %counts, 0
  %times = cast %loaded [dtype = i64]
  %rounds = div %times, %rows
  %is_sane: bool = ge %rounds, 0
  assert %is_sane [format = "a \\"count\\" is negative"]
  %chosen: global<3x16xf32> = var [dtype = f32, space = global, shape = [3, 16]]
  for 0, %times, 1 (%turn) {
    %row = mod %turn, %rows
    %window: global<3x16xf32> = slice %x, %row, 0, 3, 16, 3, 16 [bounds = clamp]
    set %chosen, %window
    %band: global<3x16xf32> = get %chosen
    task {
      mul %band, %factor into %band
    }
  }
  %last: f32 = load %x, 0, 0
  %whole: i32 = cast %last [dtype = i32, rounding = floor]
  store %whole, 1 into %counts
}
"""


def entry_of(kernel, chip, folder, toolchain=None):
    """The Python entry of the kernel's launcher. Under the drop-ins, its Makefile's compiler is ours."""
    emitted = _emission.emit(kernel, chip, "cpp", toolchain=toolchain)
    if emitted.error:
        raise KernelError(emitted.error)
    folder.mkdir()
    (path,) = _emission.write([emitted], folder, "cpp")
    return runpy.run_path(str(folder / "launcher" / "__init__.py"))["load"](path.stem)


def copy_of(argument):
    if not isinstance(argument, _core.Array):
        return argument
    assert argument.contiguous
    tensor = torch.empty(argument.shape, dtype=getattr(torch, _runtime.HOST_DTYPE_NAMES[argument.dtype]))
    ctypes.memmove(tensor.data_ptr(), argument.address, math.prod(argument.shape) * tensor.element_size())
    return tensor


@pytest.fixture
def compared(monkeypatch, tmp_path):
    """Repeats each launch through its launcher, under the checker. Gives the kernels for which it has."""
    entries, run = {}, _modes.Run.launch

    def twice(self, launch, confirm=None):
        if confirm is not None:
            return run(self, launch, confirm)
        compiled = launch.compiled
        values = [each.npu() if torch.is_tensor(each) else each for each in map(copy_of, launch.arguments)]
        run(self, launch)
        if compiled not in entries:
            entries[compiled] = entry_of(
                compiled.kernel, compiled.chip, tmp_path / str(len(entries)), compiled.contract.toolchain
            )
        with tilewright.check() as findings:
            entries[compiled](*values)
            torch.npu.synchronize()
        assert not [each for each in findings if each.severity != "note"]
        for position, is_written in enumerate(compiled.kernel.written_parameters()):
            if is_written and position not in compiled.contract.scratch:
                expected = copy_of(launch.arguments[position])
                tolerance = 1e-5 if expected.dtype == torch.float32 else 2e-3 * expected.is_floating_point()
                torch.testing.assert_close(
                    values[position].cpu(), expected, rtol=tolerance, atol=tolerance, equal_nan=True
                )

    monkeypatch.setattr(_modes.Run, "launch", twice)
    return entries


@pytest.mark.parametrize(
    "script",
    [
        pytest.param(name, marks=() if name in QUICK_EXAMPLES else pytest.mark.full)
        for dialect in ("pl", "tensor", "tilelang")
        for name in sorted(f"{dialect}/{path.name}" for path in (EXAMPLES / dialect).glob("*.py"))
    ],
)
def test_an_example(compared, script):
    runpy.run_path(str(EXAMPLES / script), run_name="__main__")
    assert compared


def test_what_the_author_left_to_the_vendors_compiler_is_ordered(compared):
    @T.prim_func
    def scale(X: T.Tensor((2, 64), "float32"), Y: T.Tensor((2, 64), "float32")):
        with T.Kernel(1, is_npu=True) as (_, lane), T.Scope("V"):
            row = T.alloc_ub((64,), "float32")
            T.copy(X[lane, 0], row)
            T.barrier_all()
            T.tile.add(row, row, 1.0)
            T.tile.mul(row, row, row)
            row[0] = row[1] + row[2]
            T.barrier_all()
            T.copy(row, Y[lane, 0])

    assert tilelang.compile(scale, out_idx=[1])(np.ones((2, 64), np.float32))[:, :2].tolist() == [[8, 4]] * 2
    assert compared


@pytest.mark.filterwarnings("ignore:.*never writes `w`")
@pytest.mark.parametrize("count", [2, pytest.param(40, marks=pytest.mark.full)])
@pytest.mark.parametrize("dialect", WRITERS)
def test_random_kernels_with_ragged_tiles(compared, dialect, count):
    drawn = []

    @hypothesis.settings(max_examples=20 * count, suppress_health_check=list(hypothesis.HealthCheck))
    @hypothesis.given(sources(dialect))
    def draw(source):
        drawn.append(source)

    draw()
    # The longest have the most to go wrong, for about the same time to compile.
    for source in sorted((each for each in drawn if not each.may_be_refused), key=lambda each: -len(each.text)):
        try:
            kernel = load(dialect, source.text)
            for scalars in SCALARS:
                with tilewright.check() as findings:
                    kernel(scalars, PERMUTATION, *TENSORS.copy())
                # The C++ of a kernel that reads past a tensor does so too.
                if all(each.kind != "out-of-bounds" for each in findings):
                    kernel(scalars, PERMUTATION, *TENSORS.copy())
        except KernelError as error:
            # Only a kernel that cannot be staged or emitted may stop, and not its C++.
            assert not (error.file or "").endswith(".cpp"), source.text
        if len(compared) == count:
            return
    pytest.fail("too few kernels were emitted")


def test_launches_follow_their_arguments_from_python_and_from_files(tmp_path):
    steered = entry_of(_core.parse_kernel(STEERED, "steered.tw"), "a3", tmp_path / "my kernels")
    start = np.arange(1, 81, dtype=np.float32).reshape(5, 16)
    expected = start * np.float32(1.5) ** np.array([[2], [4], [5], [4], [3]], np.float32)

    x, counts = torch.from_numpy(start).npu(), torch.tensor([7, 0], dtype=torch.int32).npu()
    steered(x, counts, 1.5)
    assert np.array_equal(x.cpu(), expected)
    assert counts.tolist() == [7, 2]
    with pytest.raises(RuntimeError, match=r'steered.tw:8: a "count" is negative'):
        steered(x, -counts, 1.5)
    with pytest.raises(RuntimeError, match="divides by zero"):
        steered(x[:0], counts, 1.5)
    with pytest.raises(TypeError, match=r"x must be torch.float32 of shape \[None, 16\]"):
        steered(x.half(), counts, 1.5)
    with pytest.raises(TypeError, match="x must be a contiguous tensor on the npu"):
        steered(x.cpu(), counts, 1.5)

    folder = tmp_path / "my kernels" / "launcher"
    subprocess.run(["make", "--silent"], cwd=folder, check=True)
    start.tofile(folder / "x.bin")
    np.array([7, 0], np.int32).tofile(folder / "counts.bin")

    def program(*words):
        return subprocess.run([folder / "build" / "steered", *words], cwd=folder, capture_output=True, text=True)

    assert "x, of ?x16xf32, needs FILE:SHAPE" in program("x.bin", "counts.bin", "1.5").stderr
    assert "x.bin must hold 256 bytes" in program("x.bin:4x16", "counts.bin", "1.5").stderr
    assert program("x.bin:5x16", "counts.bin", "1.5").returncode == 0
    assert np.array_equal(np.fromfile(folder / "x.bin", np.float32), expected.ravel())
