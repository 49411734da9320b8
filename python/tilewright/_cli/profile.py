"""Runs a script, and models where the time of each of its kernels would go on the chip."""

from __future__ import annotations

import argparse
import sys
from typing import Any

from tilewright._cli import launch

_MOST_SHOWN = 8


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", dest="output", metavar="DIR", default="profile", help="where the three files go (default: profile)"
    )
    parser.add_argument(
        "--no-values", action="store_true", help="skip the arithmetic that no address or branch depends on"
    )
    launch.add_settings_arguments(parser)
    launch.add_lowering_arguments(parser)
    launch.add_script_arguments(parser)


def execute(parser: argparse.ArgumentParser, options: argparse.Namespace) -> int:
    import tempfile
    from pathlib import Path

    from tilewright import _settings

    command = launch.script_command(parser, options)
    launch.export_settings(parser, options)
    output = Path(options.output)
    try:
        # Finds out before the script runs that nothing can be written there.
        output.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=output).close()
        with tempfile.TemporaryDirectory(prefix="tilewright-profile-") as directory:
            status = launch.run_to_its_end(command, {_settings.PROFILES_VARIABLE: directory})
            from tilewright._profile import files, sessions

            kernels = sessions.gather(Path(directory))
        files.write(kernels, output)
    except OSError as error:
        parser.error(f"-o cannot write to {output}: {error.strerror}")
    lines = _summary(kernels) if kernels else ["tilewright: the script launched no kernel, so the profile is empty"]
    if status != 0 and kernels:
        because = ", as a check of results does under --no-values" if options.no_values else ""
        lines.append(f"tilewright: the script failed{because}; this covers what ran until then")
    lines.append(f"tilewright: wrote report.html, trace.json and summary.json in {output}")
    sys.stderr.write("\n".join(lines) + "\n")
    return status


def _summary(kernels: list[dict[str, Any]]) -> list[str]:
    from tilewright._profile import files

    modelled = files.by_cost(kernels)
    lines = ["tilewright: these times are modelled, not measured on a device"] * bool(modelled)
    for kernel in modelled[:_MOST_SHOWN]:
        lines += [files.describe(kernel), *(f"  note: {each}" for each in files.caveats(kernel))]
    if len(modelled) > _MOST_SHOWN:
        lines.append(f"and {len(modelled) - _MOST_SHOWN} more that take less")
    for kernel in kernels:
        if "reason" in kernel:
            lines.append(f"tilewright: `{kernel['name']}` is not modelled, because of:\n{kernel['reason']}")
    return lines
