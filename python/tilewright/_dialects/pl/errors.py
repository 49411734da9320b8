"""The classes by which scripts catch mistakes in their kernels."""

from __future__ import annotations

import functools

from tilewright._errors import KernelError


class ParserError(KernelError):
    """A mistake in the text of a kernel."""

    __module__ = "pypto.language.parser.diagnostics"

    @property
    def span(self) -> dict[str, str | int] | None:
        place = self._location
        if place is None:
            return None
        line, column = place.line, place.column + 1
        short: dict[str, str | int] = {"file": place.file, "line": line, "column": column}
        return {**short, "filename": place.file, "begin_line": line, "begin_column": column}


class ParserSyntaxError(ParserError):
    __module__ = ParserError.__module__


class ParserTypeError(ParserError):
    __module__ = ParserError.__module__


class UndefinedVariableError(ParserError):
    __module__ = ParserError.__module__


class SSAViolationError(ParserError):
    __module__ = ParserError.__module__


class UnsupportedFeatureError(ParserError):
    __module__ = ParserError.__module__


class InvalidOperationError(ParserError):
    __module__ = ParserError.__module__


class ScopeIsolationError(ParserError):
    __module__ = ParserError.__module__


def as_parser_error(error: KernelError) -> KernelError:
    """An error of the evaluator or the builder, as the dialect's. Whatever caught it before still does."""
    if isinstance(error, ParserError):
        return error
    original: type = type(error)
    kind = _both(UndefinedVariableError if isinstance(error, NameError) else InvalidOperationError, original)
    return kind(error.message, error.hint, error._location, error._notes, error._kind)


@functools.cache
def _both(kind: type[ParserError], original: type) -> type[KernelError]:
    if issubclass(kind, original):
        return kind
    return type(kind.__name__, (kind, original), {"__module__": kind.__module__})
