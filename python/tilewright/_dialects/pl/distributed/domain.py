"""The ranks that a launch's windows connect. A kernel numbers them from 0, whichever they are."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from tilewright._dialects.pl.values import Scalar
from tilewright._errors import KernelError
from tilewright._staging import builder, emit

Domain = tuple[int, ...]

_current: ContextVar[Domain] = ContextVar("domain", default=())


@contextmanager
def compiling_for(domain: Domain) -> Iterator[None]:
    token = _current.set(domain)
    try:
        yield
    finally:
        _current.reset(token)


def _members() -> Domain:
    domain = _current.get()
    if not domain:
        raise KernelError(
            "this operation needs other ranks, but the kernel was given no window",
            "launch it from a `@pl.jit.host` function, and pass it the result of `pld.window`",
        )
    return domain


def size() -> int:
    return len(_members())


def my_index() -> Scalar:
    members = _members()
    return _translated(Scalar(builder().scalar(emit("rank"), "i32")), members, tuple(range(len(members))))


def in_world(peer: Any) -> Scalar:
    members = _members()
    index = Scalar(builder().scalar(peer, "i32"))
    emit(
        "assert",
        (index >= 0) & (index < len(members)),
        index,
        format=f"there is no rank %d: this window connects {len(members)} ranks",
        hint=f"use a peer from 0 to {len(members) - 1}",
    )
    return _translated(index, tuple(range(len(members))), members)


def _translated(value: Scalar, sources: Domain, targets: Domain) -> Scalar:
    result = value
    for source, target in zip(sources, targets, strict=True):
        if source != target:
            result = Scalar(emit("select", value == source, target, result))
    return result
