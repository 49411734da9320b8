"""Brings a peer's failure to a rank that is in host code, such as a `multiprocessing` barrier that will never open."""

from __future__ import annotations

import signal
import threading
import time

from tilewright._core import Rank
from tilewright._errors import user_facing

_INTERVAL_SECONDS = 0.5
# A rank that is about to launch or wait hears there, at a better line.
_GRACE_SECONDS = 2
# Ignored by default, and hardly used.
_SIGNAL = signal.SIGURG


class Watchdog:
    """Raises the failure in the main thread, once. It does nothing if made elsewhere, or if the signal is taken."""

    def __init__(self, rank: Rank) -> None:
        self._rank: Rank | None = None
        if threading.current_thread() is threading.main_thread() and _is_free(signal.getsignal(_SIGNAL)):
            self._rank = rank
            signal.signal(_SIGNAL, self)
            threading.Thread(target=self._watch, name="rank watchdog", daemon=True).start()

    def stop(self) -> None:
        self._rank = None

    @user_facing
    def __call__(self, number: int, frame: object) -> None:
        if self._rank is not None and self._rank.has_bad_news():
            self._rank.check_world()

    def _watch(self) -> None:
        while (rank := self._rank) is not None:
            if rank.has_bad_news():
                time.sleep(_GRACE_SECONDS)
                signal.pthread_kill(threading.main_thread().ident or 0, _SIGNAL)
                return
            time.sleep(_INTERVAL_SECONDS)


def _is_free(handler: object) -> bool:
    return handler == signal.SIG_DFL or isinstance(handler, Watchdog)
