"""The logging and checking functions of the `pypto` module."""

from __future__ import annotations

import enum
import sys
from collections.abc import Callable

LogLevel = enum.IntEnum("LogLevel", "DEBUG INFO WARN ERROR FATAL EVENT NONE", start=0)

_threshold = LogLevel.INFO


class InternalError(RuntimeError):
    pass


class Error(Exception):
    pass


def set_log_level(level: LogLevel) -> None:
    global _threshold
    _threshold = LogLevel(level)


def get_log_level() -> LogLevel:
    return _threshold


def _logger(level: LogLevel) -> Callable[[str], None]:
    def log(message: str) -> None:
        if level >= _threshold:
            print(f"{level.name}: {message}", file=sys.stderr)

    return log


log_debug, log_info, log_warn, log_error, log_fatal, log_event = map(_logger, list(LogLevel)[:-1])


def check(condition: object, message: str) -> None:
    if not condition:
        raise ValueError(message)


def internal_check(condition: object, message: str) -> None:
    if not condition:
        raise InternalError(message)
