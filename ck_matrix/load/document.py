"""YAML and JSON as text that remembers where it was written.

YAML's own typing is never applied: `942`, `no` and `3.0` stay as they were spelt until the schema
says that a number or a boolean belongs there.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from typing import Any

import yaml

from ck_matrix.errors import Fault, InputError, Location
from ck_matrix.expressions import Table
from ck_matrix.model.targets import Scalar

__all__ = ["MAX_NESTING", "MAX_NODES", "Map", "Seq", "Text", "compose", "frozen", "items_of", "plain"]

MAX_NESTING = 32
MAX_NODES = 1_000_000
"""For one file, counting each use of an alias as a copy."""

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_INTEGER = re.compile(r"-?(0|[1-9][0-9]{0,17})|0[xX][0-9a-fA-F]{1,16}")
_SLIPS = (
    (r"\s*```", "the line is a Markdown fence; remove it"),
    (r"\s*(//|/\*)", "a comment here starts with #"),
    (r"([^#:'\"]*:)? *\xa0", "the line has a no-break space; use ordinary spaces"),
)
"""What pasted text often brings. The parser stumbles over these late, and with an obscure message."""
_DECIMAL = re.compile(r"-?(0|[1-9][0-9]*)(\.(0|[0-9]*[1-9]))?([eE][-+]?[0-9]+)?")


class Text(str):
    location: Location
    is_quoted = False

    @property
    def typed(self) -> Scalar:
        """A boolean or a number where that loses nothing of the spelling; `007` and `3.10` stay text."""
        if not self.is_quoted:
            if self.lower() in ("true", "false"):
                return self.lower() == "true"
            if _INTEGER.fullmatch(self):
                return int(self, 0)
            if _DECIMAL.fullmatch(self) and not self.lstrip("-").isdigit() and math.isfinite(float(self)):
                return float(self)
        return str(self)

    @property
    def number(self) -> Any:
        """Where only a number belongs, any spelling of one will do. None for anything else."""
        try:
            number = int(self, 0) if _INTEGER.fullmatch(self) else float(self)
        except ValueError:
            return None
        return int(number) if number % 1 == 0 else number if math.isfinite(number) else None


class Map(dict[Any, Any]):
    """Its keys are `Text`. A key with nothing after it holds an empty `Map`."""

    location = Location("")
    size = 1
    """The values in it, with aliases written out."""

    def section(self, key: str) -> Map:
        return self.get(key) or Map()

    def text(self, key: str, default: str = "") -> str:
        return str(self.get(key, default))

    def flag(self, key: str, default: bool = False) -> bool:
        return bool(self[key].typed) if key in self else default


class Seq(list[Any]):
    location: Location


def items_of(node: Any) -> list[Any]:
    """The items of a list, where one item may stand alone."""
    return [] if node is None else list(node) if isinstance(node, list) else [node]


def plain(node: Any) -> Any:
    """Ordinary JSON data."""
    if isinstance(node, dict):
        return {str(key): plain(value) for key, value in node.items()}
    return [plain(item) for item in node] if isinstance(node, list) else node.typed


def frozen(node: Any) -> Any:
    """Data that an expression can hold."""
    if isinstance(node, Map):
        return Table({str(key): frozen(value) for key, value in node.items()}, node.location.path)
    return tuple(map(frozen, node)) if isinstance(node, list) else node.typed


def compose(text: str, file: str, faults: list[Fault]) -> Any:
    """Read one document. Duplicate keys are added to `faults`; what stops the reading is raised."""
    try:
        return _Composer(yaml.parse(text, Loader=_LOADER), file, faults).document()
    except yaml.MarkedYAMLError as error:
        line = min(error.problem_mark.line if error.problem_mark else 0, text.rstrip().count("\n"))
        cause = str(error.problem)
        if error.context and error.context_mark:
            cause += f" ({error.context} that starts on line {error.context_mark.line + 1})"
        for number, content in enumerate(text.split("\n")[: line + 1]):
            if slip := next((own for pattern, own in _SLIPS if re.match(pattern, content)), None):
                line, cause = number, slip
                break
        if re.match(r" *\t", text.split("\n")[line]) and not text.lstrip().startswith("{"):
            cause = "the line is indented with a tab; use spaces"
        raise InputError(f"cannot be parsed: {cause}", Location(file, line + 1)) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, max(text.find(chr(error.character)), 0)) + 1
        raise InputError("holds a control character; save the file as UTF-8", Location(file, line)) from None


class _Composer:
    def __init__(self, events: Iterator[Any], file: str, faults: list[Fault]) -> None:
        self.events, self.file, self.faults = events, file, faults
        self.anchors: dict[str, tuple[Any, int, int]] = {}
        """Each anchored node with its size and its height."""
        self.size = 0
        self.deepest = 0

    def document(self) -> Any:
        documents = [
            self.node(next(self.events), "", 0)
            for event in self.events
            if isinstance(event, yaml.DocumentStartEvent)
        ]
        documents = [document for document in documents if document != {}] or [Map()]
        if len(documents) > 1:
            raise InputError("a second document starts here; a file holds one", documents[1].location)
        return documents[0]

    def node(self, event: Any, path: str, depth: int, is_key: bool = False) -> Any:
        location = Location(self.file, event.start_mark.line + 1, path)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise InputError(f"the alias *{event.anchor} has no anchor before it", location)
            node, size, height = self.anchors[event.anchor]
            self.count(size, depth + height, location)
            return node
        size_before, deepest_before, self.deepest = self.size, self.deepest, 0
        is_scalar = isinstance(event, yaml.ScalarEvent)
        self.count(1 + (len(event.value) // 64 if is_scalar else 0), depth, location)
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            self.faults.append(Fault(f"the tag {event.tag} has no meaning here; quote the text", location))
        if is_scalar and (event.value or event.style or is_key):
            node = Text(event.value)
            node.is_quoted = bool(event.style or event.tag)
        elif isinstance(event, yaml.SequenceStartEvent):
            node = Seq()
            while not isinstance(item := next(self.events), yaml.SequenceEndEvent):
                node.append(self.node(item, f"{path}[{len(node)}]", depth + 1))
        else:
            node = Map() if is_scalar else self.mapping(path, depth)
            node.size = self.size - size_before
        node.location = location
        if event.anchor:
            self.anchors[event.anchor] = (node, self.size - size_before, self.deepest - depth)
        self.deepest = max(self.deepest, deepest_before)
        return node

    def mapping(self, path: str, depth: int) -> Map:
        mapping = Map()
        lines: dict[str, int] = {}
        while not isinstance(event := next(self.events), yaml.MappingEndEvent):
            below = f"{path}.{getattr(event, 'value', '')}"[:300].lstrip(".")
            key = self.node(event, below, depth + 1, is_key=True)
            if not isinstance(key, Text):
                raise InputError("a key must be text; quote anything that starts with { or [", key.location)
            value = self.node(next(self.events), below, depth + 1)
            if key == "<<" and not key.is_quoted and all(isinstance(base, Map) for base in items_of(value)):
                for base in items_of(value):
                    mapping.update({name: base[name] for name in base if name not in mapping})
            elif key in lines:
                self.faults.append(
                    Fault(f"duplicate key {key!r}; it is first on line {lines[key]}", key.location)
                )
            else:
                mapping[key], lines[key] = value, key.location.line
        return mapping

    def count(self, size: int, depth: int, location: Location) -> None:
        self.size += size
        self.deepest = max(self.deepest, depth)
        if self.size > MAX_NODES:
            raise InputError(f"past the limit of {MAX_NODES:,} values, with aliases written out", location)
        if depth > MAX_NESTING:
            raise InputError(
                f"past the limit of {MAX_NESTING} levels of nesting", Location(self.file, location.line)
            )
