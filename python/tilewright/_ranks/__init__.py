"""Worlds of ranks over the symmetric heap. `_core.Rank` has the operations."""

from tilewright._ranks.binding import bound
from tilewright._ranks.worlds import allocate, free, join, join_by_key, leave, run_threads

__all__ = ["allocate", "bound", "free", "join", "join_by_key", "leave", "run_threads"]
