"""Checks one launch: a program's own, or a trial on arguments that are made up."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from tilewright import _core, _settings
from tilewright._check import coverage, outputs, sessions
from tilewright._check.findings import Severity
from tilewright._errors import KernelError
from tilewright._launch import Argument, Compiled, Launch

# What holds whichever addresses a kernel works out from its arguments.
_KINDS_OF_ORDER = ("missing-sync", "deadlock", "flag-misuse", "overflow", "unsupported")


def observed(launch: Launch) -> _core.Observed:
    compiled, chip, isa = launch.compiled, launch.compiled.chip, _settings.current().isa
    toolchain = compiled.contract.toolchain.after_lowering() if launch.lowered else compiled.contract.toolchain
    return compiled.cached(
        ("observed", isa, chip, launch.lowered),
        lambda: _core.Observed(launch.lowered or compiled.kernel, chip, isa, toolchain),
    )


def note_compiled(compiled: Compiled) -> None:
    sessions.cover({"kernel": _identity(compiled.kernel)})


def check(launch: Launch, write: Callable[[str], None], run: Callable[[Launch, Callable[[], bool]], None]) -> None:
    """Most launches can be found clean without their values, which `run` computes meanwhile, at full speed."""
    judge_compiled(launch.compiled)
    settings, rank, reach = _settings.current(), launch.rank, _core.Reach()
    stage, contract = observed(launch), launch.compiled.contract
    unwritten = outputs.unwritten_in(launch.arguments) if rank is None else []
    is_clean = False

    def judge_without_values() -> bool:
        nonlocal is_clean
        is_clean = stage.is_clean(launch.arguments, contract, reach, unwritten)
        return is_clean

    try:
        if rank is None and not settings.nan and stage.can_defer_values:
            run(launch, judge_without_values)
        if not is_clean:
            stage.check(
                launch.arguments,
                settings.poison,
                write,
                rank,
                None if rank is None else sessions.world_of(rank),
                sessions.report,
                contract,
                settings.nan,
                reach,
                unwritten,
                has_values=True,
            )
    except KernelError as error:
        error._is_reported = True
        raise
    finally:
        _cover(launch, reach)
    judge_instructions(launch.compiled)


def judge_instructions(compiled: Compiled) -> None:
    """Reports the arithmetic for which the chip has no instruction, as the printers and the profiler do.

    In IR, each op is the author's. In CANN PyPTO it may be a step of ours, so there it is only noted. The calls of the
    other dialects are judged by the rules of their own toolchains.
    """
    if compiled.contract.dialect not in ("ir", "tensor"):
        return
    stage, is_authored = compiled.lowered(compiled.chip), compiled.contract.dialect == "ir"
    if isinstance(stage, KernelError):
        if stage._kind == "unsupported":
            sessions.report("error" if is_authored else "note", stage, unless_found=True)
        return
    for location, message in compiled.cached(("slow", stage), lambda: stage.slow_work(only_lacks=True)):
        hint = "use a dtype and an operation that docs/instructions.md lists"
        sessions.report("warning" if is_authored else "note", KernelError(message, hint, location, kind="slow"))


def judge_compiled(compiled: Compiled) -> None:
    """Reports what is known without a launch."""
    contract = compiled.contract
    stage = compiled.lowered(compiled.chip) if contract.has_authored_tiles else None
    for severity, diagnostic in contract.diagnostics:
        # A tile that looks too large is no mistake if lowering can place it.
        if diagnostic._kind != "overflow" or not isinstance(stage, _core.Kernel):
            sessions.report(severity, diagnostic)
    if isinstance(stage, _core.Kernel):
        for overflow in compiled.cached(("overflows", stage), lambda: _core.live_tile_overflows(stage, compiled.chip)):
            sessions.report("error", overflow)
    if not isinstance(stage, KernelError):
        return
    if stage._kind != "overflow":
        message = f"whether the tiles of `{compiled.kernel.name}` fit the chip was not checked, since lowering stops"
        location = stage._location or compiled.kernel.location
        sessions.report("note", KernelError(f"{message}: {stage.message}", stage.hint, location, (), coverage.KIND))
    # Lowering moves what overflows L0C to UB, so only the front end names the memory that the author meant.
    elif not any(diagnostic._kind == "overflow" for _, diagnostic in contract.diagnostics):
        sessions.report("error", stage)


@dataclass
class Trial:
    """A launch on tensors of zeros. It computes only what steers the kernel, and prints nothing."""

    launch: Launch
    is_guessed: bool = False
    """Whether its arguments may break a rule between them that only the author knows."""

    def __post_init__(self) -> None:
        self.reach = _core.Reach()
        self.stopped_by: KernelError | None = None
        self._found: list[tuple[Severity, KernelError]] = []
        stage = observed(self.launch)
        self.is_guessed |= stage.is_steered_by_values
        try:
            stage.check(
                self.launch.arguments,
                False,
                len,
                None,
                None,
                lambda *found: self._found.append(found),
                self.launch.compiled.contract,
                False,
                self.reach,
                [],
                has_values=False,
            )
        except KernelError as error:
            self.stopped_by = error

    def report(self, circumstance: str, explored: str = "") -> None:
        """What may come from a wrong guess is a warning, or is left out if the size is only `explored`."""
        for severity, error in self._found:
            if self.is_guessed and error._kind not in _KINDS_OF_ORDER:
                if explored:
                    continue
                severity = "warning" if severity == "error" else severity
            error.message += circumstance
            sessions.report(severity, error, unless_found=bool(explored))
        _cover(self.launch, self.reach, explored)


def _identity(kernel: _core.Kernel) -> tuple[str, int, str]:
    return kernel.location.file, kernel.location.line, kernel.name


def _described(argument: Argument) -> str:
    """Such as `8x64xf32`. A float moves no address, and would make each launch differ from the rest."""
    if isinstance(argument, _core.Array):
        return "x".join([*map(str, argument.shape), argument.dtype])
    return "float" if isinstance(argument, float) else str(int(argument))


def _cover(launch: Launch, reach: _core.Reach, explored: str = "") -> None:
    compiled = launch.compiled
    taken, skipped = compiled.cached("arms", compiled.arms.lines)
    # A launch that stopped says nothing of what lay ahead.
    sessions.cover(
        {
            "kernel": _identity(compiled.kernel),
            "launch": {
                "chip": compiled.chip,
                "stage": "lowered" if launch.lowered else "authored",
                "arguments": ", ".join(map(_described, launch.arguments)),
                "explored": explored,
            },
            "reach": {
                "ran": tuple(sorted({*reach.ran, *taken.difference(reach.missed)})),
                "missed": tuple(sorted({*reach.missed, *skipped})) if reach.is_complete else (),
                "rings": tuple(each for each in reach.rings if reach.is_complete or each[-1]),
            },
        }
    )
