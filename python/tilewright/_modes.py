"""The modes in which kernels launch, and the one that the settings select."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from tilewright import _core, _lowering, _printing, _settings
from tilewright._check import launches as checked_launches
from tilewright._device import races
from tilewright._errors import KernelError
from tilewright._launch import Compiled, Launch, Mode, before_launch
from tilewright._profile import launches
from tilewright._settings import Settings


@dataclass(frozen=True)
class Run(Mode):
    """Computes the values, as quickly as it can."""

    settings: Settings

    def prepare(self, compiled: Compiled) -> None:
        self._executable(compiled, None, arguments_are_apart=True)

    def launch(self, launch: Launch, confirm: Callable[[], bool] | None = None) -> None:
        """If `confirm` gives False, the launch has no effect."""
        # A lowered kernel is not optimised, so one executable serves any arguments.
        are_apart = launch.lowered is None and _core.are_apart(launch.arguments)
        executable = self._executable(launch.compiled, launch.lowered, are_apart)
        executable.run(launch.arguments, self.settings.threads, self.settings.poison, _write, launch.rank, confirm)

    def _executable(
        self, compiled: Compiled, lowered: _core.Kernel | None, arguments_are_apart: bool
    ) -> _core.Executable:
        def make() -> _core.Executable:
            stage = lowered
            if stage is None:
                stage = compiled.kernel.clone()
                stage.optimize(arguments_are_apart)
            return _core.Executable(stage, self.settings.isa, compiled.chip)

        return compiled.cached(("executable", self.settings.isa, lowered, arguments_are_apart), make)


class Check(Mode):
    """Runs under the checker, and reports its findings."""

    def prepare(self, compiled: Compiled) -> None:
        checked_launches.note_compiled(compiled)

    def launch(self, launch: Launch) -> None:
        races.note_launch(launch.compiled.kernel, launch.arguments)
        checked_launches.check(launch, _write, Run(_settings.current()).launch)


@dataclass(frozen=True)
class Shuffle(Mode):
    """Runs with the work of pipes, cores and tasks delayed and reordered."""

    settings: Settings
    seed: int

    def launch(self, launch: Launch) -> None:
        observed = checked_launches.observed(launch)
        observed.shuffle(launch.arguments, self.settings.poison, _write, launch.rank, self.seed)


@dataclass(frozen=True)
class _Wrapper(Mode):
    inner: Mode

    def prepare(self, compiled: Compiled) -> None:
        self.inner.prepare(compiled)

    def launch(self, launch: Launch) -> None:
        self.inner.launch(launch)


class Lowered(_Wrapper):
    """Gives the inner mode the final stage, wherever a kernel has one."""

    def launch(self, launch: Launch) -> None:
        compiled = launch.compiled
        stage = compiled.lowered(compiled.chip)
        _lowering.count_launch(compiled.kernel.name, stage if isinstance(stage, KernelError) else None)
        self.inner.launch(launch if isinstance(stage, KernelError) else replace(launch, lowered=stage))


class Profile(_Wrapper):
    """Models each launch. The inner mode then runs it, unless modelling has."""

    def launch(self, launch: Launch) -> None:
        from tilewright._profile import sessions as profiles

        if not profiles.take(_modelled(launch)):
            self.inner.launch(launch)


@dataclass(frozen=True)
class Emit(_Wrapper):
    """Leaves the device code of each kernel in a spool directory."""

    form: str
    spool: str

    def prepare(self, compiled: Compiled) -> None:
        from tilewright import _emission

        self.inner.prepare(compiled)
        _emission.spool(
            _emission.emit(
                compiled.kernel, compiled.chip, self.form, compiled.contract.refusal, compiled.contract.toolchain
            ),
            self.spool,
        )


class Record(_Wrapper):
    """Keeps what it takes to run each launch again, for the debugger."""

    def launch(self, launch: Launch) -> None:
        from tilewright._debug import launches as recorded

        recorded.record(launch)
        self.inner.launch(launch)


class Probe(Mode):
    """Runs a kernel with its breakpoints, and saves the tensors that it asks to."""

    def launch(self, launch: Launch) -> None:
        from tilewright._debug import probed

        probed.run(launch, _write)


class ProbeFirst(_Wrapper):
    """Does the same and undoes it, so that the inner mode can have the kernel without its probes."""

    def launch(self, launch: Launch) -> None:
        from tilewright._debug import probed

        probed.run_and_undo(launch)
        self.inner.launch(launch)


def mode_for(settings: Settings, has_probes: bool = False) -> Mode:
    mode: Mode = Run(settings)
    if settings.check:
        mode = Check()
    elif settings.shuffle is not None:
        mode = Shuffle(settings, settings.shuffle)
    if settings.lowered:
        mode = Lowered(mode)
    if settings.profile:
        mode = Profile(mode)
    if has_probes:
        mode = Probe() if isinstance(mode, Run) else ProbeFirst(mode)
    if settings.debug:
        mode = Record(mode)
    if settings.emit:
        form, _, spool = settings.emit.partition(":")
        mode = Emit(mode, form, spool)
    return mode


class Selected(Mode):
    """The mode for users' kernels. It follows the settings, which a block such as `tilewright.check()` changes."""

    def prepare(self, compiled: Compiled) -> None:
        mode_for(_settings.current()).prepare(compiled)

    def launch(self, launch: Launch) -> None:
        if listener := launches.listener.get():
            listener(_modelled(launch))
        if dump := before_launch.get():
            dump(launch)
        if launch.compiled.prints:
            _printing.follow_numpy()
        mode_for(_settings.current(), launch.compiled.runs_with_probes).launch(launch)


class Internal(Mode):
    """The mode for our own kernels, such as a collective's, which only ever run."""

    def prepare(self, compiled: Compiled) -> None:
        Run(_settings.current()).prepare(compiled)

    def launch(self, launch: Launch) -> None:
        Run(_settings.current()).launch(launch)


def _modelled(launch: Launch) -> launches.Launch:
    compiled = launch.compiled
    modeller = compiled.cached("modeller", lambda: launches.Modeller(compiled))
    return launches.Launch(modeller, compiled.chip, launch.arguments, launch.rank, _write)


def _write(text: str) -> None:
    print(text, end="", flush=True)
