"""A tensor that is kept on several chips."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tilewright._dialects.pl.device_memory import DeviceTensor
from tilewright._errors import also_caught_as, user_facing


class StackedDeviceTensor:
    """Entry `i` of the first axis is `shards[i]`, which worker `worker_ids[i]` holds."""

    @user_facing
    def __init__(self, shards: Sequence[DeviceTensor], full_shape: Sequence[int], worker_ids: Sequence[int]) -> None:
        self.shards = tuple(shards)
        self.shape = self.full_shape = tuple(full_shape)
        self.worker_ids = tuple(worker_ids)
        check_placement(self.shape, self.worker_ids)
        if len(self.shards) != self.shape[0] or any(
            not isinstance(each, DeviceTensor) or (tuple(each.shape), each.dtype) != (self.shape[1:], self.dtype)
            for each in self.shards
        ):
            raise also_caught_as(ValueError)(
                f"these shards do not make up a tensor of shape {list(self.shape)}",
                f"give {self.shape[0]} device tensors of shape {list(self.shape[1:])} and one dtype",
            )

    @property
    def dtype(self) -> Any:
        return self.shards[0].dtype

    @property
    def nbytes(self) -> int:
        return sum(each.nbytes for each in self.shards)

    @user_facing
    def __getitem__(self, index: Any) -> DeviceTensor:
        first, *rest = index if isinstance(index, tuple) else (index,)
        whole = len(rest) < len(self.shape) and all(
            part is ... or (isinstance(part, slice) and part.indices(extent) == (0, extent, 1))
            for part, extent in zip(rest, self.shape[1:], strict=False)
        )
        if not whole:
            raise also_caught_as(ValueError)("a stacked tensor gives only whole shards", "index it as in `x[r]`")
        shard: DeviceTensor = self.shards[first]
        return shard


def check_placement(shape: Sequence[int], worker_ids: Sequence[int]) -> None:
    if len(shape) < 2 or not 0 < shape[0] == len(worker_ids) == len(set(worker_ids)):
        raise also_caught_as(ValueError)(
            f"a tensor of shape {list(shape)} cannot be stacked over the workers {list(worker_ids)}",
            "give it two axes or more, and a different worker for each entry of the first",
        )
