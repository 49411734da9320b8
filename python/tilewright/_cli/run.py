"""Runs a script as `python` would, with its kernels on this CPU."""

import argparse
import os

from tilewright._cli import launch


def add_arguments(parser: argparse.ArgumentParser) -> None:
    launch.add_settings_arguments(parser)
    parser.add_argument("--lowered", action="store_true", help="run each kernel as it is lowered for the chip")
    parser.add_argument(
        "--shuffle", metavar="SEED", help="put off each pipe's and task's work as long as the kernel allows"
    )
    launch.add_lowering_arguments(parser)
    launch.add_script_arguments(parser)


def execute(parser: argparse.ArgumentParser, options: argparse.Namespace) -> int:
    command = launch.script_command(parser, options)
    launch.export_settings(parser, options)
    # Becoming the interpreter leaves signals, the exit status and tracebacks exactly as `python` has them.
    os.execve(command[0], command, launch.script_environment())
