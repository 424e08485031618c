"""What happens inside a worker process."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import traceback
from pathlib import Path
from typing import Any

from ck_matrix.backends.protocol import Backend
from ck_matrix.errors import InputError
from ck_matrix.run.stopping import STOP_SIGNALS

__all__ = ["call", "start"]

_state: dict[str, Any] = {}


def start(backend: Backend, folder: Path) -> None:
    """Become the leader of a process group that dies with the run, however the run ends."""
    os.setsid()
    for number in STOP_SIGNALS:  # forget any that were meant for the run, then listen again
        signal.signal(number, signal.signal(number, signal.SIG_IGN))
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
    with (folder / "groups").open("a") as groups:
        print(os.getpid(), file=groups)
    log = os.open(folder / "log", os.O_WRONLY | os.O_APPEND)
    for descriptor, target in [(os.open(os.devnull, os.O_RDONLY), 0), (log, 1), (log, 2)]:
        os.dup2(descriptor, target)
    # Only the run holds the other end of this pipe, so the guard's read ends when the run does.
    # A process of its own does this even while a kernel hangs with the interpreter's lock held.
    lifeline = os.open(folder / "lifeline", os.O_RDONLY | os.O_NONBLOCK)
    os.set_blocking(lifeline, True)
    _state["guard"] = subprocess.Popen(["/bin/sh", "-c", "trap '' TERM; read _; kill -9 0"], stdin=lifeline)
    _state["backend"] = backend


def call(method: str, *arguments: Any) -> tuple[Any, str]:
    """A method of the driver: its result, or else what it raised."""
    try:
        return getattr(_state["backend"], method)(*arguments), ""
    except (Exception, SystemExit) as error:  # noqa: BLE001  (drivers and kernels are users' code)
        traceback.print_exc()
        return None, str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
