"""Running the programs of a build or a run, and reading what they leave."""

from __future__ import annotations

import os
import re
import select
import shlex
import signal
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT, Popen
from typing import Any

__all__ = ["KEPT_BYTES", "Finished", "StepError", "execute", "prerequisites", "step"]

KEPT_BYTES = 1 << 20
"""How much of the start of a program's output is held in memory, and how much of its end."""
_LONGEST_MESSAGE = 400
_ERROR_LINE = re.compile(r"^.*(?:\berror|Error):.*", re.MULTILINE)
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_DEPFILE_WORD = re.compile(r"(?:\\[ #]|\S)+")


class StepError(Exception):
    """A step of a build failed. The message becomes the target's error."""


@dataclass(frozen=True, slots=True)
class Finished:
    """How a program ended. `output` is its stdout and stderr together, without the middle if `clipped`."""

    code: int
    output: str
    clipped: bool = False

    @property
    def ending(self) -> str:
        if self.code >= 0:
            return f"exit status {self.code}"
        return f"signal {-self.code} ({signal.strsignal(-self.code)})"

    @property
    def complaint(self) -> str:
        """The first error in the output, else its last line."""
        output = _COLOUR.sub("", self.output)
        error = _ERROR_LINE.search(output)
        line = error[0] if error else output.strip().rpartition("\n")[2]
        return line.strip()[:_LONGEST_MESSAGE] or "no output"

    def __str__(self) -> str:
        return f"{self.ending}: {self.complaint}"


def execute(
    command: Sequence[str | Path], folder: Path, *, log: bool = True, timeout: float | None = None
) -> Finished:
    """Run `command` in `folder`, in the caller's process group. With `log`, fd 1 gets its output.

    `timeout` is for the calls that the scheduler does not watch.
    """
    words = list(map(str, command))
    deadline = None if timeout is None else time.monotonic() + timeout
    # Python would otherwise leave __pycache__ folders among the sources.
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "1"}
    streams: dict[str, Any] = {"stdin": DEVNULL, "stdout": PIPE, "stderr": STDOUT}
    with open(1 if log else os.devnull, "wb", buffering=0, closefd=not log) as echo:
        echo.write(f"$ {shlex.join(words)}\n".encode(errors="replace"))
        try:
            process = Popen(words, cwd=folder, env=environment, **streams)
        except OSError as error:
            return Finished(127, f"{words[0]} cannot be started: {error.strerror}")
        kept, total = bytearray(), 0
        with process:
            assert process.stdout
            while select.select([process.stdout], [], [], deadline and max(deadline - time.monotonic(), 0))[
                0
            ]:
                if not (chunk := os.read(process.stdout.fileno(), 1 << 16)):
                    return Finished(process.wait(), kept.decode(errors="replace"), total > len(kept))
                echo.write(chunk)
                kept += chunk
                total += len(chunk)
                del kept[KEPT_BYTES:-KEPT_BYTES]
            process.kill()
    return Finished(process.returncode, f"no answer in {timeout:g} s")


def step(name: str, command: Sequence[str | Path], folder: Path) -> Finished:
    """Run one step of a build, which must succeed."""
    finished = execute(command, folder)
    if finished.code:
        raise StepError(f"{name} ended with {finished}")
    return finished


def prerequisites(depfile: str) -> list[str]:
    """The files that a dependency file in Make's format says were read."""
    words = _DEPFILE_WORD.findall(depfile.replace("\\\n", " "))
    return [re.sub(r"\\([ #])|\$(\$)", r"\1\2", word) for word in words if not word.endswith(":")]
