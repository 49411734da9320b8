"""`pl.system` and `pl.prefetch`: barriers, facts about the chip, and cache hints."""

from __future__ import annotations

from typing import Any

from tilewright._dialects.pl.context import context, not_implemented, require_core
from tilewright._dialects.pl.enums import BackendType
from tilewright._errors import KernelError
from tilewright._staging import emit

_CLUSTERS = {BackendType.Ascend910B: 24, BackendType.Ascend950: 36}
_BARRIER_CORES = {"mix": "all", "aiv_only": "vector", "aic_only": "cube"}


def syncall(*, core_type: str = "mix", mode: str = "hard", gm_workspace: Any = None, used_cores: Any = None) -> None:
    require_core()
    if core_type not in _BARRIER_CORES or mode not in ("hard", "soft"):
        raise KernelError(
            f"`syncall` has no form with core_type={core_type!r} and mode={mode!r}",
            "use mix, aiv_only or aic_only, and hard or soft",
        )
    if context().lanes is not None:
        raise not_implemented("`syncall` inside `pl.split_aiv`", "put it between two regions")
    emit("sync_all", cores="all" if context().running_group is None else _BARRIER_CORES[core_type])


def available_cluster_count() -> int:
    return _CLUSTERS[context().backend]


def available_aiv_count() -> int:
    return 2 * available_cluster_count()


def hint(*args: Any, **kwargs: Any) -> bool:
    """Stands for each call that tunes caches, pipes or code generation. Here memory is always coherent."""
    context()
    return True
