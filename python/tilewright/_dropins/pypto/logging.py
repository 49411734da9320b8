"""Logging and checks."""

from tilewright._dialects.pypto_log import (
    InternalError,
    LogLevel,
    check,
    get_log_level,
    internal_check,
    log_debug,
    log_error,
    log_event,
    log_fatal,
    log_info,
    log_warn,
    set_log_level,
)
