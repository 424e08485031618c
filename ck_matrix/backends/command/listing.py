"""Read a listing of machine code, as `-S` or `objdump -d` writes it.

In a batch, one instance's instruction must not meet another's expectation. So the listing is cut into
blocks, one for each symbol. An instance's code is the blocks whose symbol holds its name, and all that these
refer to: a helper that was not inlined is part of each kernel that calls it.

With `-g` or `-gline-tables-only`, the `.loc` directives say which source file each instruction came from.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable

__all__ = ["Disassembly"]

_SYMBOL = r"[A-Za-z_$][\w$.]*"
_BLOCK_START = re.compile(
    rf"^(?:(?!L?BB\d|L\d)(?P<label>{_SYMBOL}):"  # a label, unless it is one inside a function
    r"|[0-9a-f]+ <(?!L\d)(?P<heading>.+)>:$"  # objdump's heading
    r"|  - \.\w+:"  # one kernel's entry in AMDGPU's metadata
    r"|\s*\.section\s+\.debug_)",
    re.MULTILINE,
)
_METADATA_NAME = re.compile(r"^    \.name:\s+(\S+)", re.MULTILINE)
_WORD = re.compile(_SYMBOL)
_BRACKETED = re.compile(r"<(.+?)(?:\+0x[0-9a-f]+)?>$", re.MULTILINE)
# Comments and directives announce the symbol that comes next, which is no use of it. Tables of addresses are.
_REMARK = re.compile(r"^[ \t]*(?:[;#]|//|\.(?!quad|long|xword|word)).*\n?", re.MULTILINE)
_INSTANCE = re.compile(r"instance_[0-9a-f]{16}")
_FILE = re.compile(r'^\s*\.file\s+(\d+)\s+"([^"]*)"(?:\s+"([^"]*)")?', re.MULTILINE)
_LOCATION = re.compile(r"^\s*\.loc\s+(\d+)\s+[1-9]", re.MULTILINE)
"""Line 0 stands for code that came from no one place."""


class Disassembly:
    def __init__(self, text: str) -> None:
        self._text = text
        self._files = {}
        for number, first, second in _FILE.findall(text):
            self._files[number] = posixpath.join(first, second) if second else first

    def source_files(self, code: str) -> set[str]:
        """The files that this piece of the listing came from. A relative name starts where the build did."""
        return {self._files[number] for number in set(_LOCATION.findall(code)) if number in self._files}

    def cut(self, instances: Iterable[str]) -> dict[str, str]:
        """The code of each instance. It is empty for one whose name is in no symbol."""
        blocks = self._blocks()
        used: dict[str, set[str]] = {}
        for symbol, text in blocks.items():
            instructions = _REMARK.sub("", text)
            used[symbol] = blocks.keys() & {*_WORD.findall(instructions), *_BRACKETED.findall(instructions)}

        pieces = {}
        for instance in instances:
            reached = {symbol for symbol in blocks if instance in symbol}
            pending = list(reached)
            while pending:
                fresh = used[pending.pop()] - reached
                reached |= fresh
                pending += fresh
            code = "".join(text for symbol, text in blocks.items() if symbol in reached)
            pieces[instance] = _without_neighbours(code, instance)
        return pieces

    def _blocks(self) -> dict[str, str]:
        blocks: dict[str, str] = {}
        starts = list(_BLOCK_START.finditer(self._text))
        ends = [*(start.start() for start in starts[1:]), len(self._text)]
        for start, end in zip(starts, ends, strict=False):  # with no symbol there is an end and no start
            text = self._text[start.start() : end]
            symbol = start["label"] or start["heading"]
            if not symbol and (name := _METADATA_NAME.search(text)):
                symbol = name[1]
            if symbol:
                blocks[symbol] = blocks.get(symbol, "") + text
        return blocks


def _without_neighbours(code: str, instance: str) -> str:
    """A block ends with the directives that announce the next symbol, which may be another instance's."""

    def kept(remark: re.Match[str]) -> str:
        named = _INSTANCE.search(remark[0])
        return "" if named and named[0] != instance else remark[0]

    return _REMARK.sub(kept, code)
