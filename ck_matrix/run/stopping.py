"""Turn signals and a time limit into a reason to stop at the next chance."""

from __future__ import annotations

import contextlib
import math
import signal
import threading
import time
from collections.abc import Iterator

__all__ = ["STOP_SIGNALS", "TIME_IS_UP", "Stop", "watching"]

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
TIME_IS_UP = "the time limit was reached"


class Stop:
    def __init__(self, max_seconds: float | None) -> None:
        self._deadline = time.monotonic() + (math.inf if max_seconds is None else max_seconds)
        self._reason: str | None = None

    def request(self, reason: str) -> None:
        self._reason = self._reason or reason

    @property
    def reason(self) -> str | None:
        return self._reason or (TIME_IS_UP if time.monotonic() >= self._deadline else None)


@contextlib.contextmanager
def watching(stop: Stop) -> Iterator[None]:
    """Under nohup, a hang-up stays ignored."""
    before = {}
    if threading.current_thread() is threading.main_thread():
        for number in STOP_SIGNALS:
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
                before[number] = signal.signal(
                    number, lambda number, _: stop.request(f"it received {signal.Signals(number).name}")
                )
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
