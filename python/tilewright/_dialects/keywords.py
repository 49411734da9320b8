"""The vendors name one parameter differently from function to function, where one function here serves them all."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any


def also_named(function: Callable[..., Any], *names: str) -> Callable[..., Any]:
    """`function`, whose leading parameters may also be passed by these keywords."""

    @functools.wraps(function)
    def operation(*args: Any, **kwargs: Any) -> Any:
        if not kwargs.keys().isdisjoint(names):
            own = dict(zip(names, inspect.signature(function).parameters, strict=False))
            kwargs = {own.get(name, name): value for name, value in kwargs.items()}
        return function(*args, **kwargs)

    return operation
