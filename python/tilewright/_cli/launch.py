"""What the verbs that start a script share: the settings options, the script's command line and the start."""

import argparse
import os
import sys

from tilewright import _install

SCRIPT_USAGE = "%(prog)s [OPTIONS] (SCRIPT | PROGRAM | -m MODULE) [ARGS...]"
# A script's reference makes and frees large tensors, and can spend half its time on page faults. So glibc asks for
# huge pages, and keeps up to 256 MiB of what is freed.
_MALLOC_TUNABLES = (
    f"glibc.malloc.hugetlb=1:glibc.malloc.mmap_threshold={32 << 20}:glibc.malloc.trim_threshold={256 << 20}"
)


def add_settings_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--threads", metavar="N", help="host threads for kernels (default: every usable CPU)")
    add_poison_argument(parser)
    parser.add_argument("--multi-host", action="store_true", help="let ranks meet over a network that you trust")


def add_poison_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--poison", action=argparse.BooleanOptionalAction, help="fill fresh memory and padding with NaN (default: on)"
    )


def add_lowering_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--chip", metavar="MODEL", help="a2, a3, a5 or a model such as 910b4 (default: the script's own)"
    )
    parser.add_argument("--dump-passes", action="store_true", help="write the IR to stderr after each pass")


def export_settings(parser: argparse.ArgumentParser, options: argparse.Namespace) -> dict[str, str]:
    """Puts the settings options into the environment and returns those variables. A bad setting exits."""
    from tilewright import _settings

    switches = {
        "multi_host": _settings.MULTI_HOST_VARIABLE,
        "lowered": _settings.LOWERED_VARIABLE,
        "nan": _settings.NAN_VARIABLE,
        "explore": _settings.EXPLORE_VARIABLE,
        "no_values": _settings.NO_VALUES_VARIABLE,
        "dump_passes": _settings.DUMP_PASSES_VARIABLE,
    }
    variables = {variable: "1" for option, variable in switches.items() if getattr(options, option, False)}
    if getattr(options, "poison", None) is not None:
        variables[_settings.POISON_VARIABLE] = str(int(options.poison))
    try:
        if getattr(options, "chip", None) is not None:
            variables[_settings.CHIP_VARIABLE] = _settings.parse_chip(options.chip.lower(), "--chip")
        if getattr(options, "shuffle", None) is not None:
            variables[_settings.SHUFFLE_VARIABLE] = str(_settings.parse_seed(options.shuffle, "--shuffle"))
        if getattr(options, "threads", None) is not None:
            variables[_settings.THREADS_VARIABLE] = str(_settings.parse_threads(options.threads, "--threads"))
        os.environ.update(variables)
        _settings.from_environment()
    except ValueError as error:
        parser.error(str(error))
    return variables


def add_script_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = SCRIPT_USAGE
    parser.add_argument(
        "-m", dest="module", nargs=argparse.REMAINDER, help="run the module named next, as `python -m` does"
    )
    parser.add_argument(
        "script",
        nargs=argparse.REMAINDER,
        metavar="SCRIPT",
        help="the script or native program; all that follows is its own",
    )


def script_command(parser: argparse.ArgumentParser, options: argparse.Namespace) -> list[str]:
    """The command line for the script, native program or module."""
    if options.module:
        # argparse ends an option's values at a `--`, and gives the rest to the positional.
        return [sys.executable, "-m", *options.module, *options.script]
    if options.script in ([], ["--"]):
        parser.error("name a SCRIPT, or a module with -m MODULE")
    path, *arguments = options.script[options.script[0] == "--" :]
    if not _is_native(path):
        return [sys.executable, *options.script]
    if not os.access(path, os.X_OK):
        parser.error(f"{path} is machine code, but may not be run: link it as a program, or `chmod +x` it")
    return [os.path.join(os.curdir, path), *arguments]


def _is_native(path: str) -> bool:
    """Only a regular file is opened, since reading from a pipe would use up the script."""
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return False
    with open(path, "rb") as file:
        return file.read(4) == b"\x7fELF"


def kernel_file(options: argparse.Namespace) -> list[str]:
    """The `.pto` or `.tw` file that stands in place of a script, and the words after it. Empty for a script."""
    words = [] if options.module else options.script[options.script[:1] == ["--"] :]
    return words if words and words[0].lower().endswith((".pto", ".tw")) else []


def script_environment() -> dict[str, str]:
    """This process's environment, with the drop-ins on."""
    # The user's own tunables come last, and so win.
    tunables = ":".join(filter(None, [_MALLOC_TUNABLES, os.environ.get("GLIBC_TUNABLES")]))
    return {**os.environ, **_install.variables(), "GLIBC_TUNABLES": tunables}


def run_to_its_end(command: list[str], variables: dict[str, str]) -> int:
    """The script's exit status, as a shell gives it. The verb outlives an interruption, to report what it has."""
    import signal
    import subprocess
    from pathlib import Path

    with subprocess.Popen(command, env={**script_environment(), **variables}) as script:
        # The terminal sends Ctrl-C to the script as well.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, lambda *_: script.terminate())
    for directory in map(Path, variables.values()):
        if any(directory.glob("*.native")):
            from tilewright import _native

            _native.adopt(directory)
    return script.returncode if script.returncode >= 0 else 128 - script.returncode
