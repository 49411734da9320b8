"""Declares on-chip buffers and variables, and gives them addresses or other views."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tilewright._dialects.nibbles import in_bytes
from tilewright._dialects.tilelang.buffers import Buffer, buffer_of, shape_of
from tilewright._dialects.tilelang.dtypes import ir_dtype
from tilewright._dialects.tilelang.packed import INT4_SPELLINGS, Int4Buffer
from tilewright._dialects.tilelang.scalars import Variable, index, static
from tilewright._errors import also_caught_as
from tilewright._staging import emit

_PLACE_OF_SCOPE = {
    "shared": "vec",
    "shared.dyn": "shared",
    "shared.l1": "mat",
    "local.fragment": "fragment",
    "wmma.matrix_a": "left",
    "wmma.matrix_b": "right",
    "wmma.accumulator": "acc",
}


def alloc_buffer(shape: Any, dtype: object = "float32", *, scope: str) -> Any:
    if dtype in INT4_SPELLINGS:
        return Int4Buffer(alloc_buffer(in_bytes(shape_of(shape), "the shape"), "uint8", scope=scope))
    if scope not in _PLACE_OF_SCOPE:
        raise also_caught_as(ValueError)(
            f"`{scope}` is not a memory scope of this chip", "use one of: " + ", ".join(_PLACE_OF_SCOPE)
        )
    place = _PLACE_OF_SCOPE[scope]
    extents = [index(size) for size in shape_of(shape)] or [1]
    where = {"space": "tile", "family": place} if place in ("shared", "fragment") else {"space": place}
    return Buffer(emit("alloc", extents, dtype=ir_dtype(dtype), **where), extents, place)


def alloc_shared(shape: Any, dtype: object, scope: str = "shared.dyn") -> Any:
    return alloc_buffer(shape, dtype, scope=scope)


def alloc_fragment(shape: Any, dtype: object, scope: str = "local.fragment") -> Any:
    return alloc_buffer(shape, dtype, scope=scope)


def alloc_ub(shape: Any, dtype: object) -> Any:
    return alloc_buffer(shape, dtype, scope="shared")


def alloc_L1(shape: Any, dtype: object) -> Any:
    return alloc_buffer(shape, dtype, scope="shared.l1")


def alloc_L0A(shape: Any, dtype: object) -> Any:
    return alloc_buffer(shape, dtype, scope="wmma.matrix_a")


def alloc_L0B(shape: Any, dtype: object) -> Any:
    return alloc_buffer(shape, dtype, scope="wmma.matrix_b")


def alloc_L0C(shape: Any, dtype: object) -> Any:
    return alloc_buffer(shape, dtype, scope="wmma.accumulator")


def alloc_var(dtype: object, *args: Any, scope: str = "local.var", init: Any = None) -> Variable:
    """After the dtype may come an initial value, a scope, or both in that order."""
    initial = [each for each in (*args, init) if each is not None and not isinstance(each, str)]
    if len(initial) > 1 or len(args) > 2:
        raise also_caught_as(TypeError)("`alloc_var` takes one initial value", "write `T.alloc_var(dtype, init=0)`")
    return Variable(ir_dtype(dtype), initial[0] if initial else 0)


def annotate_address(address_map: Mapping[Buffer, Any]) -> None:
    for buffer, address in address_map.items():
        emit("pin", buffer_of(buffer), address=static(address, "an address"))


def view(src: Any, shape: Any = None, dtype: object = None) -> Any:
    """The same bytes under another shape or dtype."""
    source = _memory_of(src)
    extents, dtype = [index(size) for size in shape_of(src.shape if shape is None else shape)], dtype or src.dtype
    if dtype in INT4_SPELLINGS:
        return Int4Buffer(view(source, in_bytes(extents, "the shape"), "uint8"))
    return Buffer(source.whole.dense(*extents, dtype=ir_dtype(dtype)), extents, source.place)


def _memory_of(buffer: object) -> Buffer:
    return buffer.pairs if isinstance(buffer, Int4Buffer) else buffer_of(buffer)


def reshape(src: Buffer, shape: Any) -> Any:
    return view(src, shape)


def reinterpretcast(dst: Buffer, src: Buffer, casttype: str) -> None:
    """Makes `dst` a name for the bytes of `src`, until the enclosing block ends. `casttype` is a C type."""
    name, target = casttype.removeprefix("AscendC::").removesuffix("_t"), _memory_of(dst)
    dtype = "u8" if name in INT4_SPELLINGS else ir_dtype(name)
    target.borrow(_memory_of(src).whole.dense(*target.extents, dtype=dtype))
