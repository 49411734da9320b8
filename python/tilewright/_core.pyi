"""The C++ library. Dtypes, spaces and ops go by their names in the IR, such as "f32", "vec" and "add"."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeAlias

import numpy
import numpy.typing

class Location:
    """Lines count from 1. Columns are UTF-8 byte offsets from 0, and an `end_column` of 0 ends the line."""

    def __init__(self, file: str, line: int, column: int = 0, end_column: int = 0) -> None: ...
    @property
    def file(self) -> str: ...
    @property
    def line(self) -> int: ...
    @property
    def column(self) -> int: ...
    @property
    def end_column(self) -> int: ...

class Type:
    """An empty shape makes a scalar, and None is an extent known only at run time."""

    def __init__(self, dtype: str, shape: Sequence[int | None] = (), space: str = "global") -> None: ...
    @property
    def dtype(self) -> str: ...
    @property
    def shape(self) -> tuple[int | None, ...]: ...
    @property
    def space(self) -> str: ...

class Value:
    """Equal and hashable by the IR value that it stands for."""

    name: str
    @property
    def type(self) -> Type: ...
    @property
    def constant(self) -> bool | int | float | None: ...

class _HasValue(Protocol):
    @property
    def ir(self) -> Value: ...

Operand: TypeAlias = Value | _HasValue | bool | int | float

class Point:
    """Where the next op goes."""

    @property
    def region(self) -> Region: ...

class Region:
    @property
    def arguments(self) -> list[Value]: ...
    @property
    def end(self) -> Point: ...

class Kernel:
    @property
    def name(self) -> str: ...
    @property
    def location(self) -> Location: ...
    @property
    def parameters(self) -> list[Value]: ...
    def text(self, locations: bool = False) -> str:
        """The IR's text form, which `str` also gives and `parse_kernel` reads back."""

    def verify(self) -> None:
        """Raises `KernelError` unless the kernel is well formed."""

    def outline(self) -> tuple[list[Value], list[Any]]:
        """Its body as a region: arguments and ops. An op is its name, location, result, operands, `into`, attributes
        and regions."""

    def written_parameters(self) -> list[bool]:
        """For each parameter, whether any op may write its memory."""

    def assign_cores(
        self,
        *,
        chip: str = "a3",
        split: bool = False,
        synchronise: bool = False,
        reuse_memory: bool = False,
        halve: bool = False,
        one_lane: bool = False,
        workspaces: Sequence[int] = (),
        order_pipes: bool | None = None,
    ) -> list[int]:
        """Turns each `mixed` op into `cores`, and gives each on-chip `alloc` a space and an address, in place.

        Call it before `optimize`. An op that touches on-chip memory always goes to the core that has that memory.
        Copies from "acc" to "vec" (which may be a `cast`) and from "vec" to "mat" are written as one op.

        Args:
            chip: "a2", "a3" or "a5".
            split: Outside `on`, a flag or barrier follows the op before it instead of running on every core.
            synchronise: Adds cross-core flags between the writer and the reader of each workspace.
            reuse_memory: Buffers whose lives do not overlap share addresses.
            halve: The "vec" buffers are written for a whole tile, of which each lane takes half.
            order_pipes: Whether the author asks for flags within each core, or else writes them.
            one_lane: Only the first vector core has any effect.
            workspaces: The positions of the parameters through which the cube and vector cores hand data over.

        Returns:
            For each parameter, how many times its declared size it must hold: a pipeline keeps a copy of its
            workspaces for each stage.
        """

    def clone(self) -> Kernel: ...
    def add_compilers_sync(self, chip: str, toolchain: Toolchain) -> None:
        """Adds to a lowered kernel the flags and barriers that its author left to that toolchain's compiler."""

    def lower(self, chip: str, dump: Callable[[str, str], object] | None = None) -> None:
        """Takes the kernel to the final stage, in place. `dump` is given each pass's name and the IR after it.

        A `KernelError` leaves the kernel half done, so lower a clone, and do so before `optimize`.
        """

    def emit_pto(
        self, chip: str
    ) -> tuple[str, list[dict[str, Any]], list[dict[str, Any]] | None, list[tuple[Location, str]]]:
        """As `emit_cpp`, but the text is the PTO assembler's input."""
    def slow_work(self, only_lacks: bool = False) -> list[tuple[Location, str]]:
        """For a kernel at the final stage: the ops that the scalar unit does element by element, and why."""
    def emit_cpp(
        self, chip: str
    ) -> tuple[str, list[dict[str, Any]], list[dict[str, Any]] | None, list[tuple[Location, str]]]:
        """For a kernel at the final stage: its PTO-ISA C++, the manifest's functions and launches, and warnings."""

    def emit_launcher(self, chip: str) -> str:
        """The host C++ that launches the functions of `emit_cpp`."""

    def optimize(self, arguments_are_apart: bool = False) -> None:
        """Runs the passes that make the kernel quick to execute, in place."""

class Builder:
    """Builds one kernel. A refused op raises `KernelError` at `location`."""

    location: Location
    point: Point
    def __init__(self, name: str, location: Location) -> None: ...
    def parameter(self, name: str, type: Type) -> Value: ...
    def scalar(self, operand: Operand, dtype: str) -> Value:
        """Converts as C does; a Python number gives a constant."""

    def variable(self, type: Type) -> Value: ...
    def emit(self, op: str, /, *operands: Any, into: Any = None, **attributes: Any) -> Value:
        """Adds an op and gives its result, or None if it has none. Lists of operands are flattened."""

    def nest(self, op: str, /, *operands: Any, **attributes: Any) -> list[Region]:
        """Adds an op that has regions, and gives them, empty."""

    def mark(self) -> Point:
        """The present point, as one that stays ahead of whatever is added later."""

    def finish(self) -> Kernel:
        """Gives the kernel, with needless variables and unused ops removed. The builder is then spent."""

class Array:
    """Host memory borrowed from a DLPack capsule or a buffer. `dtype` relabels elements of the same size."""

    def __init__(self, source: object, dtype: str | None = None) -> None: ...
    @property
    def dtype(self) -> str: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def contiguous(self) -> bool: ...
    @property
    def address(self) -> int: ...
    @property
    def strides(self) -> list[int]: ...
    def flattened(self) -> Array:
        """The same memory with one axis. The array is contiguous."""
    def poison(self) -> None:
        """Fills a contiguous array with poison."""
    def holds_poison(self) -> bool:
        """Whether any element of a contiguous array has the bits of poison."""
    def whole_storage(self, bytes_before: int, bytes: int) -> Array:
        """All of the allocation that holds the array, with one axis. The caller vouches for its extent,
        and any access past it fails.
        """

def are_apart(arguments: Sequence[object]) -> bool:
    """Whether the arrays among a launch's arguments are sure to share no memory."""

def has_fixed_writes(kernel: Kernel, position: int) -> bool:
    """Whether the kernel never reads that parameter, and its scalars and shapes alone decide where it writes it."""

class Rank:
    """One member of a world of ranks, each with a heap of the same size. An offset names the same place in each.

    A transfer is complete when its call returns. Transfers and waits release the GIL. A wait raises `KernelError`
    if a rank fails or dies, if one that it needs has left, or at a deadlock. `width` is 4 or 8 bytes.
    """

    @staticmethod
    def join(key: str, rank: int, ranks: int, heap_bytes: int, patience: float, ranks_here: int | None = None) -> Rank:
        """Waits for the other processes or threads that give `key`, up to `patience` seconds for each."""

    @staticmethod
    def create(ranks: int, heap_bytes: int) -> list[Rank]:
        """All the ranks of a new world, for the threads of this process."""

    def open_to_hosts(self) -> bytes:
        """Serves this host's heaps through UCX, and gives the card that other ranks pass to `connect`."""

    def connect(self, peer: int, card: bytes) -> None: ...
    @property
    def index(self) -> int: ...
    @property
    def count(self) -> int: ...
    @property
    def heap_bytes(self) -> int: ...
    def allocate(self, bytes: int) -> int:
        """The offset of zero-filled memory. Like `free`, it waits for nobody: every rank must make the same calls."""

    def free(self, offset: int) -> None: ...
    def shares_host(self, peer: int) -> bool: ...
    def memory(self, peer: int, offset: int, bytes: int) -> numpy.typing.NDArray[numpy.uint8]:
        """Part of the heap of a rank on this host, with no copy. Follow a write with `signal` to wake the peer."""

    def offset_of(self, address: int) -> int | None:
        """Where an address lies in this rank's own heap, if it does."""

    def put(self, peer: int, offset: int, source: object) -> None:
        """`source` is a contiguous buffer or DLPack array in host memory."""

    def get(self, peer: int, offset: int, destination: object) -> None: ...
    def signal(self, peer: int, offset: int, value: int, add: bool = False, width: int = 8) -> int:
        """Sets or adds to a peer's integer atomically, after this thread's earlier writes. Gives its earlier value."""

    def compare_and_swap(self, peer: int, offset: int, expected: int, desired: int, width: int = 8) -> int: ...
    def wait(
        self,
        offset: int,
        value: int,
        until: str = "ge",
        width: int = 8,
        writer: int | None = None,
        purpose: str = "",
        timeout: float | None = None,
    ) -> int:
        """Waits until this rank's own integer is "ge", "eq" or "ne" `value`, and gives it.

        `writer` is the rank that should change it, and `purpose` completes "rank 0 waits for" in errors.
        It fails after `timeout` seconds.
        """

    def barrier(self, purpose: str = "a barrier") -> None:
        """Waits for every rank. It is an error if their purposes differ. One thread of a rank calls it at a time."""

    def line_up(self, patience: float) -> bool:
        """Once after each barrier, waits until every rank has called this, gone on or left. False if time runs out."""

    def add_threads(self, change: int) -> None:
        """Counts further threads that act for this rank. It is stuck only when all of them are in a wait."""

    def check_world(self) -> None:
        """Raises `KernelError` if a rank has failed or died."""

    def has_bad_news(self) -> bool:
        """Whether `check_world` would raise what no thread of this rank has been told yet."""

    def leave(self) -> None: ...
    def fail(self, reason: str) -> None:
        """Leaves, and makes the waits of the other ranks fail with `reason`."""

class Trace:
    def __init__(self) -> None: ...
    def add_argument(self, initial: Any, working: Any) -> int: ...
    def record(
        self,
        kernel: Kernel,
        isa: str,
        chip: str,
        poison: bool,
        arguments: Sequence[Any],
        print: Callable[[str], object],
    ) -> None: ...
    def sites(self) -> list[Any]: ...
    def events(self) -> Any: ...
    def iterations(self) -> Any: ...
    def cores(self) -> Any: ...
    def loops(self) -> list[tuple[str, Location]]: ...
    def location_of(self, memory: int, /) -> Location: ...
    def views(self, event: int, /) -> list[Any]: ...
    def reads(self, memory: int, /) -> Any: ...
    def slice(self, roots: Any, /) -> Any: ...
    def last_writers(self, memory: int, element_bytes: int, /) -> Any: ...
    def count_touches(self, memory: int, element_bytes: int, writes: bool, /) -> Any: ...
    def chains(self, slice: Any, memory: int, offsets_bytes: Sequence[int], thorough: bool, /) -> list[Any]: ...
    def results(self, events: Any, /) -> list[tuple[str, tuple[int, ...], bytes]]: ...
    def replay_wide(self, events: Any, change: object, memory: int, dtype: str, elements: Any) -> Any: ...

class Cancellation:
    def __init__(self) -> None: ...
    def set(self) -> None: ...

class Probed:
    def __init__(self, kernel: Kernel, isa: str, chip: str) -> None: ...
    def dump_tasks(
        self,
        arguments: Sequence[Any],
        poison: bool,
        print: Callable[[str], object],
        dumps_all: bool,
        listener: Callable[[int, list[Any]], None],
        /,
    ) -> None: ...
    def run(
        self,
        arguments: Sequence[Any],
        poison: bool,
        print: Callable[[str], object],
        rank: Rank | None,
        listener: Callable[[str, list[Any]], bool],
        cancellation: Cancellation,
    ) -> None: ...

def probe_names(kernel: Kernel, /) -> set[str]: ...
def has_op(kernel: Kernel, name: str, /) -> bool: ...
def remove_probes(kernel: Kernel, /) -> None: ...
def written_parameters(kernel: Kernel, /) -> list[bool]: ...
def allocation_at(address: int, /) -> tuple[int, int] | None: ...
def set_print_options(threshold: int, edge_items: int, line_width: int, precision: int, suppresses: bool) -> None: ...

class Executable:
    def __init__(self, kernel: Kernel, isa: str = "", chip: str = "a3") -> None: ...
    def run(
        self,
        arguments: Sequence[Array | bool | int | float],
        threads: int,
        poison: bool,
        print: Callable[[str], object],
        rank: Rank | None = None,
        confirm: Callable[[], bool] | None = None,
    ) -> None: ...

class Chip:
    """Facts about one of `chip_models`."""

    def __init__(self, name: str) -> None: ...
    @property
    def name(self) -> str: ...
    def capacity_bytes(self, space: str) -> int: ...
    def casts(self, source: str, target: str) -> bool:
        """Whether one vector instruction converts between these dtypes."""

class Toolchain:
    """What the vendor's compilers add to a kernel, and what they rely on. `src/isa/toolchain.h` has the details."""

    orders_vector_work: bool
    orders_scalar_work: bool
    plans_memory: bool

    def __init__(self, name: str = "") -> None: ...
    def after_lowering(self) -> Toolchain: ...
    def judge(
        self,
        chip: Chip,
        name: str,
        tiles: Sequence[tuple[str, Sequence[int]]],
        numbers: Sequence[float],
        scratch: tuple[str, Sequence[int]] | None,
    ) -> tuple[str, str, str] | None:
        """The kind, message and hint of the first rule that a call of that routine breaks."""

def live_tile_overflows(lowered: Kernel, chip: str) -> list[Any]:
    """Where the tiles that are in use at once reach into the scratch that PTO-ISA keeps in UB."""

class CheckedWorld:
    """What one rank keeps between its checked launches, to find races with the others."""

    def __init__(self, rank: Rank) -> None: ...

class Unwritten:
    """The bytes of one tensor that launches had as an output, and did not write."""

    def __init__(self) -> None: ...

class Reach:
    """How much of a kernel one launch exercised."""

    def __init__(self) -> None: ...
    @property
    def ran(self) -> list[tuple[str, int]]: ...
    @property
    def missed(self) -> list[tuple[str, int]]: ...
    @property
    def rings(self) -> list[tuple[str, int, str, int, int]]:
        """The file, line, name and slots of each ring buffer, and how often a core came back to its first slot."""

    @property
    def steps(self) -> int: ...
    @property
    def depth(self) -> int:
        """The most steps on one core."""

    @property
    def is_complete(self) -> bool: ...

class Observed:
    """A kernel with the flags that its dialect adds, ready to be checked or shuffled on the calling thread."""

    def __init__(self, kernel: Kernel, chip: str, isa: str, toolchain: Toolchain) -> None: ...
    def check(
        self,
        arguments: Sequence[Array | bool | int | float],
        poison: bool,
        print: Callable[[str], object],
        rank: Rank | None,
        world: CheckedWorld | None,
        report: Callable[[Any, Any], object],
        contract: object,
        finds_nan: bool,
        reach: Reach,
        unwritten: list[Unwritten | None],
        has_values: bool,
    ) -> None:
        """Runs it under a `_runtime.Contract`, then gives `report` each finding's severity and `KernelError`."""

    @property
    def can_defer_values(self) -> bool:
        """Whether `is_clean` can ever be true."""

    def is_clean(
        self,
        arguments: Sequence[Array | bool | int | float],
        contract: object,
        reach: Reach,
        unwritten: list[Unwritten | None],
    ) -> bool:
        """Whether a launch is certain to have no finding. This computes no value, and writes no argument."""

    @property
    def is_steered_by_values(self) -> bool:
        """Whether what its tensors hold decides an address, a branch or a choice of elements."""

    def shuffle(
        self,
        arguments: Sequence[Array | bool | int | float],
        poison: bool,
        print: Callable[[str], object],
        rank: Rank | None,
        seed: int,
    ) -> None: ...

class Recording:
    """What one launch did. It holds no times, so it can be timed again with other costs."""

    def modelled_ns(self, changes: dict[str, float], warm: bool = False) -> float:
        """With those of `chip_costs` changed. If `warm`, L2 holds what the same launch has just left there."""

    def explained(self, warm: bool = False, advises: bool = True) -> dict[str, Any]: ...
    def to_bytes(self) -> bytes:
        """For the calibration. Only the same build can read them."""

    @staticmethod
    def from_bytes(data: bytes, /) -> Recording: ...

class Recordable:
    """A kernel at the final stage. Without `values`, it computes only what steers it."""

    def __init__(
        self,
        kernel: Kernel,
        chip: str,
        isa: str,
        values: bool,
        is_cann: bool = False,
        tasks_at_once: int = 0,
        tiles_in_task: Sequence[int] = (1, 1),
        uncached: Sequence[int] = (),
        in_fractals: Sequence[int] = (),
    ) -> None: ...
    def record(
        self,
        arguments: Sequence[Array | bool | int | float],
        poison: bool,
        print: Callable[[str], object],
        rank: Rank | None,
        undoes: bool,
        max_actions: int,
        stops: bool,
    ) -> Recording: ...

class NativeLaunch:
    @property
    def arguments(self) -> bytes: ...
    def trace(self, settings: Any, print: Callable[[str], object], trace: Trace, arguments: bytes) -> None: ...
    """A C++ kernel with its arguments. `settings` are a `_settings.Settings`."""

    @staticmethod
    def orchestrate(
        name: str, architecture: str, entry: int, kernels: dict[int, Any], frees_by_scope: bool, call: bytes
    ) -> NativeLaunch:
        """Of the `tw_orchestrate` at `entry`. Each kernel has a `name`, an `entry`, `is_cube` and `is_ascend_c`."""

    @property
    def name(self) -> str: ...
    @property
    def blocks(self) -> int:
        """0 for orchestration."""

    @property
    def location(self) -> Location: ...
    def chip(self, preferred: str) -> str: ...
    def run(self, settings: object, print: Callable[[str], object], rank: Rank | None) -> None: ...
    def check(
        self,
        settings: object,
        print: Callable[[str], object],
        rank: Rank | None,
        world: CheckedWorld | None,
        report: Callable[..., object],
    ) -> None: ...
    def shuffle(self, settings: object, print: Callable[[str], object], rank: Rank | None, seed: int) -> None: ...
    def record(
        self, settings: object, print: Callable[[str], object], rank: Rank | None, undoes: bool
    ) -> Recording: ...

def register_memory(begin: int, bytes: int) -> None:
    """Makes it global memory for C++ kernels, until it has been unregistered as often."""

def unregister_memory(begin: int, bytes: int) -> None: ...
def digest_of(recording: Recording) -> int:
    """The same for launches that did the same work."""

def device_usage(device: int, /) -> tuple[tuple[int, int, int, int], tuple[int, int, int, int]]:
    """In bytes and then in blocks: what its tensors hold, held at most, have taken and have given back."""

def reset_device_peak(device: int, /) -> None: ...
def register_views(path: str) -> list[str]:
    """Gives torch's commonest view operators npu kernels, and names them. `path` is of a library that links torch."""

def lend_to_host(capsule: object) -> object:
    """Labels a DLPack tensor as the CPU's."""

def lend_to_device(capsule: object, index: int) -> object:
    """Labels a DLPack tensor as that npu's, and lets C++ kernels reach its memory until it is freed."""

class OpInfo:
    @property
    def name(self) -> str: ...
    @property
    def operands(self) -> str: ...
    @property
    def doc(self) -> str: ...
    @property
    def computes(self) -> bool: ...

def check_rank(rank: int, ranks: int, heap_bytes: int) -> None:
    """Raises `KernelError` unless such a world can exist, and has that rank."""

def require_ucx() -> None:
    """Raises `KernelError`, saying what to install, unless this machine has UCX."""

def chip_models() -> dict[str, tuple[str, str, str, int, int, int, int]]:
    """The fields of `_chips.Model`, by each name of a chip."""

def chip_costs(chip: str) -> dict[str, float]: ...
def op_table() -> list[OpInfo]: ...
def parse_kernel(text: str, file: str) -> Kernel: ...

MAX_ACTIONS: int
MAX_IR_BYTES: int
MAX_PTO_BYTES: int

def read_pto(text: str, file: str, chip: str = "") -> tuple[list[Kernel], str, bool]:
    """A kernel for each entry, the chip, and whether a launcher gives the tensors their shapes."""

def instruction_reference() -> str: ...
def identifier(text: str) -> str:
    """ASCII letters, digits and underscores that stand for any text."""

def supported_isas() -> list[str]: ...

# For each pattern of a gather, in the order of their numbers from 1: the first column it takes, and the step.
GATHER_PATTERNS: dict[str, tuple[int, int]]
SORTED_RUN: int
MERGED_LISTS: int
# In an MX product, this many elements along the depth share a scale.
SCALE_DEPTH: int

def cast_saturates(source: str, target: str) -> bool:
    """Whether PTO-ISA's conversion saturates unless it is told otherwise."""

def record_elements(dtype: str) -> int:
    """How many elements of that dtype one record of a sort takes."""

def dtype_bytes(dtype: str) -> int: ...
def dtype_kind(dtype: str) -> str:
    """One of "bool", "signed", "unsigned" and "float"."""
