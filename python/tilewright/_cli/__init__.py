"""The `tilewright` command.

A verb is a module with `SUMMARY`, `add_arguments(parser)` and `execute(parser, options)`, which returns the
exit status. Every verb loads for `--help`, so it imports anything slow inside `execute`.
"""

import argparse
from collections.abc import Sequence

from tilewright import __version__
from tilewright._cli import bench, check, doctor, emit, env, profile, run

_VERBS = {"run": run, "check": check, "profile": profile, "emit": emit, "bench": bench, "doctor": doctor, "env": env}


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="tilewright", description="Run Ascend kernels, unmodified, on this CPU.", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=f"tilewright {__version__}")
    verbs = parser.add_subparsers(title="commands", dest="verb", metavar="COMMAND", required=True)
    for name, verb in _VERBS.items():
        verb.add_arguments(verbs.add_parser(name, help=verb.SUMMARY, description=verb.__doc__, allow_abbrev=False))
    options = parser.parse_args(arguments)
    try:
        status: int = _VERBS[options.verb].execute(verbs.choices[options.verb], options)
    except OSError as error:
        parser.exit(
            2, f"tilewright: error: {error}\nhint: results need a writable folder with room, and so does TMPDIR\n"
        )
    return status
