"""On-chip buffers of `int4`, which are made from other buffers' bytes and converted by `T.tile.cast`."""

from __future__ import annotations

from dataclasses import dataclass

from tilewright._dialects.tilelang.buffers import Buffer
from tilewright._errors import KernelError

INT4_SPELLINGS = ("int4", "int4b")


@dataclass(frozen=True)
class Int4Buffer:
    pairs: Buffer

    dtype = "int4"

    @property
    def shape(self) -> tuple[object, ...]:
        *outer, last = self.pairs.shape
        return (*outer, 2 * last)

    def __getitem__(self, key: object) -> Int4Buffer:
        raise KernelError("an int4 buffer cannot be indexed", "slice the bytes, or the result of `T.tile.cast`")

    def __repr__(self) -> str:
        return "an int4 buffer, which only `T.tile.cast` and `T.view` take"
