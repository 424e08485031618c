"""Turn signals, errors and a time limit into a reason to stop at the next chance."""

from __future__ import annotations

import contextlib
import math
import signal
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from types import FrameType

from ck_matrix.model.results import TIME_IS_UP

__all__ = ["STOP_SIGNALS", "Stop", "StopReason", "watching"]

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@dataclass(frozen=True, slots=True)
class StopReason:
    text: str
    is_interruption: bool = True
    """The time limit is none: it was asked for, and what ran by then is a fair sample."""


class Stop:
    def __init__(self, max_seconds: float | None) -> None:
        self._deadline = time.monotonic() + (math.inf if max_seconds is None else max_seconds)
        self._reason: StopReason | None = None

    def interrupt(self, text: str) -> None:
        self._reason = self._reason or StopReason(text)

    @property
    def reason(self) -> StopReason | None:
        if self._reason is None and time.monotonic() >= self._deadline:
            return StopReason(TIME_IS_UP, is_interruption=False)
        return self._reason


@contextlib.contextmanager
def watching(stop: Stop) -> Iterator[None]:
    """Under nohup, a hang-up stays ignored."""

    def handle(number: int, _: FrameType | None) -> None:
        stop.interrupt(f"it received {signal.Signals(number).name}")

    before = {}
    if threading.current_thread() is threading.main_thread():
        for number in STOP_SIGNALS:
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
                before[number] = signal.signal(number, handle)
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
