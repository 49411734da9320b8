"""Tells `torch.distributed` of the `hccl` backend, whose code loads with the first group."""

from typing import Any

import torch.distributed as dist


def register() -> None:
    if dist.is_available():
        dist.Backend.register_backend("hccl", _create_group, extended_api=True, devices=["npu", "cpu"])
        vars(dist)["is_hccl_available"] = lambda: True


def _create_group(request: Any, options: object) -> Any:
    from tilewright._collectives.connect import create_group

    return create_group(request)
