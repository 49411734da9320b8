"""Prints an uncaught `KernelError` as the user's own frames followed by its rendered text."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from threading import ExceptHookArgs
    from types import TracebackType

_PACKAGE_PREFIX = os.path.dirname(__file__) + os.sep


def hook_main_thread() -> None:
    previous = sys.excepthook

    def report(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        if _is_kernel_error(error):
            _show(error, trace)
        else:
            previous(kind, error, trace)

    sys.excepthook = report


def hook_other_threads() -> None:
    import threading

    previous = threading.excepthook

    def report(failure: ExceptHookArgs) -> None:
        if failure.exc_value and failure.thread and _is_kernel_error(failure.exc_value):
            heading = f"Exception in thread {failure.thread.name}:\n"
            _show(failure.exc_value, failure.exc_traceback, heading)
        else:
            previous(failure)

    threading.excepthook = report


def _is_kernel_error(error: BaseException) -> bool:
    # None can exist before its module has loaded, and loading that here would load the core.
    errors = sys.modules.get("tilewright._errors")
    return errors is not None and isinstance(error, errors.KernelError)


def _show(error: BaseException, trace: TracebackType | None, heading: str = "") -> None:
    from tilewright._check import sessions
    from tilewright._errors import KernelError

    assert isinstance(error, KernelError)
    sys.stderr.write(heading + _format(error, trace))
    sessions.report_failure(error)


def _format(error: BaseException, trace: TracebackType | None) -> str:
    import traceback

    frames = [
        frame for frame in traceback.extract_tb(trace) if not frame.filename.startswith((_PACKAGE_PREFIX, "<frozen "))
    ]
    heading = ["Traceback (most recent call last):\n"] if frames else []
    return "".join([*heading, *traceback.format_list(frames), str(error).rstrip("\n"), "\n"])
