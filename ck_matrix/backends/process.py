"""Running the programs of a build or a run, and reading what they print and leave."""

from __future__ import annotations

import contextlib
import math
import os
import re
import select
import shlex
import signal
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from subprocess import DEVNULL, Popen

from ck_matrix.text import without_colour

__all__ = ["KEPT_BYTES", "Finished", "Hit", "StepError", "execute", "prerequisites", "step"]

KEPT_BYTES = 1 << 20
"""How much of the start of a program's output is held in memory, and how much of its end."""
_LONGEST_MESSAGE = 400
_LONGEST_LINE = 1 << 20
"""A longer line is searched in pieces."""
_OVERLAP = 4096
"""How much of what was searched is searched again with the next piece, for a pattern that spans the two."""
_POLL_SECONDS = 0.05
_QUIET_SECONDS, _GRACE_SECONDS = 0.25, 1.0
"""How long the children of a program that has ended may pause, and how long they may write on in all."""
_ERROR_LINE = re.compile(r"^.*(?:\berror|Error):.*", re.MULTILINE)
_DEPFILE_WORD = re.compile(r"(?:\\[ #]|\S)+")


class StepError(Exception):
    """A step of a build failed. The message becomes the target's error."""

    def __init__(self, message: str, signal: int | None = None) -> None:
        super().__init__(message)
        self.signal = signal


@dataclass(frozen=True, slots=True)
class Hit:
    """The first place at which a pattern matched."""

    line: str
    group: str | None
    """What the pattern's first group took."""


@dataclass(frozen=True, slots=True)
class Finished:
    """How a program ended."""

    code: int
    output: str
    """The lines of stdout and stderr as they came, without colour, and without the middle if `clipped`."""
    clipped: bool = False
    hits: Mapping[str, Hit] = field(default_factory=dict)
    """By the name of the pattern. All of the output was searched, however much of it is kept."""
    left_children: bool = False
    """Whether children still held its output open after it had ended, and were killed."""
    stdout: str | None = field(default=None, compare=False)
    """The end of stdout alone, if stderr was used too. In `output`, its lines may split a block of stdout."""

    @property
    def signal(self) -> int | None:
        """The signal that ended it, or that ended the command of a shell which then said so."""
        if self.code < 0:
            return -self.code
        return self.code - 128 if 128 < self.code < 128 + signal.NSIG else None

    @property
    def ending(self) -> str:
        if self.code >= 0:
            return f"exit status {self.code}"
        return f"signal {-self.code} ({signal.strsignal(-self.code)})"

    @property
    def complaint(self) -> str:
        """The first error in the output, else its last line."""
        output = without_colour(self.output)
        error = _ERROR_LINE.search(output)
        line = error[0] if error else output.strip().rpartition("\n")[2]
        return line.strip()[:_LONGEST_MESSAGE] or "no output"

    def __str__(self) -> str:
        return f"{self.ending}: {self.complaint}"


def execute(
    command: Sequence[str | Path],
    folder: Path,
    *,
    log: bool = True,
    timeout: float | None = None,
    patterns: Mapping[str, re.Pattern[str]] | None = None,
    environment: Mapping[str, str] | None = None,
) -> Finished:
    """Run `command` in `folder`, in the caller's process group. With `log`, fd 1 gets its output.

    `timeout` is for the calls that the scheduler does not watch. `environment` replaces the caller's.
    """
    words = list(map(str, command))
    # Python would otherwise leave __pycache__ folders among the sources. Workers have this set already.
    if environment is not None or "PYTHONDONTWRITEBYTECODE" not in os.environ:
        environment = {**(os.environ if environment is None else environment), "PYTHONDONTWRITEBYTECODE": "1"}
    if log:
        os.write(1, f"$ {shlex.join(words)}\n".encode(errors="replace"))
    (out_read, out_write), (err_read, err_write) = os.pipe(), os.pipe()
    try:
        try:
            process = Popen(
                words, cwd=folder, env=environment, stdin=DEVNULL, stdout=out_write, stderr=err_write
            )
        except OSError as error:
            return Finished(127, f"{words[0]} cannot be started: {error.strerror}")
        finally:
            os.close(out_write)
            os.close(err_write)
        return _follow(process, _Output((out_read, err_read), patterns or {}, log), timeout)
    finally:
        os.close(out_read)
        os.close(err_read)


def _follow(process: Popen[bytes], output: _Output, timeout: float | None) -> Finished:
    deadline = time.monotonic() + (math.inf if timeout is None else timeout)
    # The end of the output is no sign that the program has ended, nor the other way round.
    while (output.is_open or timeout is not None) and process.poll() is None:
        if time.monotonic() > deadline:
            process.kill()
            return Finished(process.wait(), f"no answer in {timeout:g} s")
        output.read(_POLL_SECONDS if output.is_open else 0.002)
    code = process.wait()
    # A child may be a filter such as `tee` that still has lines to pass on, or a server that never ends.
    grace = time.monotonic() + _GRACE_SECONDS
    while output.is_open and time.monotonic() < grace and output.read(_QUIET_SECONDS):
        pass
    left_children = output.is_open
    if left_children:
        output.kill_writers()
    return output.finish(code, left_children)


class _Output:
    """Searches each stream by itself, in whole lines, so that neither can break up a line of the other."""

    def __init__(self, pipes: Sequence[int], patterns: Mapping[str, re.Pattern[str]], log: bool) -> None:
        self._patterns, self._log = patterns, log
        self._poll = select.poll()
        for pipe in pipes:
            self._poll.register(pipe, select.POLLIN)
        self._unfinished = dict.fromkeys(pipes, b"")
        """For each open pipe, the start of a line."""
        self._searched = dict.fromkeys(pipes, "")
        self._hits: dict[str, Hit] = {}
        self._kept, self._total = bytearray(), 0
        self._stdout_pipe, self._stdout = pipes[0], bytearray()

    @property
    def is_open(self) -> bool:
        return bool(self._unfinished)

    def read(self, seconds: float) -> bool:
        """Take in what comes within `seconds`, and say whether anything did."""
        ready = self._poll.poll(seconds * 1000)
        for pipe, _ in ready:
            if not (chunk := os.read(pipe, 1 << 16)):
                self._close(pipe)
                continue
            if self._log:
                os.write(1, chunk)
            data = self._unfinished[pipe] + chunk
            end = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
            if len(data) - end > _LONGEST_LINE:
                end = len(data)
            self._unfinished[pipe] = data[end:]
            self._take(pipe, data[:end])
        return bool(ready)

    def kill_writers(self) -> None:
        """Where there is no /proc they live on, until the worker's process group is killed."""
        names = {f"pipe:[{os.fstat(pipe).st_ino}]" for pipe in self._unfinished}
        for pid in filter(str.isdigit, os.listdir("/proc") if Path("/proc").is_dir() else ()):  # noqa: PTH208
            with contextlib.suppress(OSError):  # it has just ended, or is another user's
                if int(pid) != os.getpid() and os.getpgid(int(pid)) == os.getpgrp():
                    held = {str(link.readlink()) for link in Path("/proc", pid, "fd").iterdir()}
                    if held & names:
                        os.kill(int(pid), signal.SIGKILL)
        self.read(0)

    def finish(self, code: int, left_children: bool) -> Finished:
        for pipe in list(self._unfinished):
            self._close(pipe)
        stdout = _as_text(self._stdout) if len(self._stdout) < self._total else None
        is_clipped = self._total > len(self._kept)
        return Finished(code, _as_text(self._kept), is_clipped, self._hits, left_children, stdout)

    def _close(self, pipe: int) -> None:
        self._poll.unregister(pipe)
        if rest := self._unfinished.pop(pipe):
            self._take(pipe, rest + b"\n")

    def _take(self, pipe: int, lines: bytes) -> None:
        self._kept += lines
        self._total += len(lines)
        del self._kept[KEPT_BYTES:-KEPT_BYTES]
        if pipe == self._stdout_pipe:
            self._stdout += lines
            del self._stdout[: -2 * KEPT_BYTES]
        if not lines or len(self._hits) == len(self._patterns):
            return
        earlier = self._searched[pipe]
        text = earlier + _as_text(lines)
        # The overlap may begin inside a line. A search from its second character finds no line start there.
        start = 1 if len(earlier) == _OVERLAP else 0
        for name, pattern in self._patterns.items():
            if name not in self._hits and (match := pattern.search(text, start)):
                line = text[text.rfind("\n", 0, match.start()) + 1 :].partition("\n")[0]
                self._hits[name] = Hit(line.strip()[:_LONGEST_MESSAGE], match[1] if pattern.groups else None)
        self._searched[pipe] = text[-_OVERLAP:]


def _as_text(data: bytes | bytearray) -> str:
    """A carriage return ends a line, as it does on a terminal."""
    return without_colour(data.decode(errors="replace")).replace("\r\n", "\n").replace("\r", "\n")


def step(
    name: str,
    command: Sequence[str | Path],
    folder: Path,
    environment: Mapping[str, str] | None = None,
    log: bool = True,
) -> Finished:
    """Run one step of a build, which must succeed."""
    finished = execute(command, folder, log=log, environment=environment)
    if finished.code:
        raise StepError(f"{name} ended with {finished}", finished.signal)
    return finished


def prerequisites(depfile: str) -> list[str]:
    """The files that a dependency file in Make's format says were read."""
    words = _DEPFILE_WORD.findall(depfile.replace("\\\n", " "))
    return [re.sub(r"\\([ #])|\$(\$)", r"\1\2", word) for word in words if not word.endswith(":")]
