"""Prints from a running kernel."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from tilewright._dialects.tilelang.buffers import Buffer, count_of, region_of, window
from tilewright._dialects.tilelang.scalars import index, smaller
from tilewright._errors import also_caught_as
from tilewright._staging import emit

_CONVERSION = re.compile(r"%[-+ #0-9.]*[hlzj]*[a-zA-Z%]")


def printf(format_str: str, *args: Any) -> None:
    """A buffer prints as its name, since it has no address on the host that would mean anything."""
    wanted = sum(conversion != "%%" for conversion in _CONVERSION.findall(format_str))
    if wanted != len(args):
        raise also_caught_as(TypeError)(
            f"the format has {wanted} conversions, but {len(args)} values follow it", "give one value for each"
        )
    pending, values = iter(args), []

    def convert(found: re.Match[str]) -> str:
        conversion = found.group()
        if conversion == "%%":
            return conversion
        value = next(pending)
        if isinstance(value, str | Buffer):
            return _literal(value if isinstance(value, str) else f"&{value.name}")
        values.append(value)
        return "0x%x" if conversion == "%p" else conversion

    text = _CONVERSION.sub(convert, format_str)
    emit("print", values, format=text)


def dump_tensor(tensor: Any, desc: int, dump_size: Any, shape_info: Sequence[Any] = ()) -> None:
    if not isinstance(desc, int) or not 0 <= desc < 1 << 32:
        raise also_caught_as(ValueError)(f"`desc` must be a uint32, got {desc!r}", "pass a line number, for instance")
    source = region_of(tensor)
    size = smaller(index(dump_size), source.count)
    shape = [index(extent) for extent in shape_info]
    heading = f"DumpTensor: desc={desc}, name={source.buffer.name}, data_type={source.buffer.dtype}"
    if shape and isinstance(size, int) and isinstance(total := count_of(shape), int) and total <= size:
        shown = source.dense(*shape)
    else:
        shown = window(source.onward(), [0], [size])
    emit("print", dump_size, shown, format=_literal(heading) + ", dump_size=%d\n%s\n")


def _literal(text: str) -> str:
    return text.replace("%", "%%")
