"""YAML and JSON as text that remembers where it was written.

YAML's own typing is never applied: `942`, `no` and `3.0` stay as they were spelt until the schema
says that a number or a boolean belongs there.
"""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterator
from typing import Any

import yaml

from ck_matrix.errors import Fault, InputError, Location
from ck_matrix.expressions import LookupTable
from ck_matrix.model.targets import Scalar

__all__ = ["MAX_NESTING", "MAX_NODES", "Map", "Seq", "Text", "compose", "frozen", "items_of", "plain"]

MAX_NESTING = 32
MAX_NODES = 1_000_000
"""For one file, counting each use of an alias as a copy."""

# libyaml is several times as fast, but PyYAML can be built without it.
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_INTEGER = re.compile(r"-?(0|[1-9][0-9]{0,17})|0[xX][0-9a-fA-F]{1,16}")
_PASTING_MISTAKES = (
    (r"\s*```", "the line is a Markdown fence; remove it"),
    (r"\s*(//|/\*)", "a comment here starts with #"),
    (r"([^#:'\"]*:)? *\xa0", "the line has a no-break space; use ordinary spaces"),
)
"""What pasted text often brings. The parser stumbles over these late, and with an obscure message."""
_DECIMAL = re.compile(r"-?(0|[1-9][0-9]*)(\.(0|[0-9]*[1-9]))?([eE][-+]?[0-9]+)?")
# In valid JSON: a string, a bracket, a line end, or a bare word such as a number.
_JSON_TOKEN = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|[][{}\n]|[^][{}\s,:"]+')
_SURROGATE = re.compile("[\ud800-\udfff]")
_CHARACTERS_PER_NODE = 64
"""Long text counts as several values, or aliases could multiply it past the limit unseen."""


class Text(str):
    """A key or a single value, as it was spelt."""

    location: Location
    is_quoted = False

    @property
    def typed(self) -> Scalar:
        """A boolean or a number if it reads as one. `007`, `3.10` and anything quoted stay text."""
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
        if not math.isfinite(number):
            return None
        return int(number) if number % 1 == 0 else number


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
    """A list that knows where it was written."""

    location: Location


def items_of(node: Any) -> list[Any]:
    """The items of a list, where one item may stand alone."""
    if node is None:
        return []
    return list(node) if isinstance(node, list) else [node]


def plain(node: Any) -> Any:
    """Ordinary JSON data."""
    if isinstance(node, dict):
        return {str(key): plain(value) for key, value in node.items()}
    return [plain(item) for item in node] if isinstance(node, list) else node.typed


def frozen(node: Any) -> Any:
    """Data that an expression can hold."""
    if isinstance(node, Map):
        return LookupTable({str(key): frozen(value) for key, value in node.items()}, node.location.path)
    return tuple(map(frozen, node)) if isinstance(node, list) else node.typed


def compose(text: str, file: str, faults: list[Fault]) -> Any:
    """Read one document. Duplicate keys are added to `faults`; what stops the reading is raised."""
    if _is_json(text, file):
        return _Composer(_json_events(text, file), file, faults).document()
    try:
        return _Composer(yaml.parse(text, Loader=_LOADER), file, faults).document()
    except yaml.MarkedYAMLError as error:
        line, cause = _explain_yaml_error(error, text)
        raise InputError(f"cannot be parsed: {cause}", Location(file, line)) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, max(text.find(chr(error.character)), 0)) + 1
        raise InputError("holds a control character; save the file as UTF-8", Location(file, line)) from None


def _explain_yaml_error(error: yaml.MarkedYAMLError, text: str) -> tuple[int, str]:
    """The line at fault, counted from 1, and the cause."""
    lines = text.split("\n")
    # An unclosed bracket is noticed past the end of the file; name the last line that has text.
    index = min(error.problem_mark.line if error.problem_mark else 0, text.rstrip().count("\n"))
    for number, line in enumerate(lines[: index + 1], 1):
        for pattern, cause in _PASTING_MISTAKES:
            if re.match(pattern, line):
                return number, cause
    if re.match(r" *\t", lines[index]) and not text.lstrip().startswith("{"):
        return index + 1, "the line is indented with a tab; use spaces"
    cause = str(error.problem)
    if error.context and error.context_mark:
        cause += f" ({error.context} that starts on line {error.context_mark.line + 1})"
    return index + 1, cause


def _is_json(text: str, file: str) -> bool:
    """Whether the JSON library accepts the text. In a `.json` file, anything else is an error.

    JSON is not quite a subset of YAML: it escapes an emoji as two halves, which YAML refuses.
    """
    try:
        json.loads(text, parse_int=str)  # int() refuses very long numbers, and the result is not used
    except RecursionError:
        raise InputError(f"past the limit of {MAX_NESTING} levels of nesting", Location(file)) from None
    except json.JSONDecodeError as error:
        if not file.lower().endswith(".json"):
            return False
        line = min(error.lineno, text.rstrip().count("\n") + 1)
        cause = error.msg
        if text.startswith(("//", "/*", "#"), error.pos):
            cause = "JSON has no comments"
        elif text.startswith("```", error.pos):
            cause = "the line is a Markdown fence; remove it"
        raise InputError(f"not valid JSON: {cause}", Location(file, line)) from None
    return True


def _json_events(text: str, file: str) -> Iterator[yaml.Event]:
    """Valid JSON as a YAML parser's events. The JSON library gives no lines, so they are counted here."""
    mark: Any = yaml.Mark(file, 0, 0, 0, None, 0)
    yield yaml.DocumentStartEvent()
    for match in _JSON_TOKEN.finditer(text):
        token = match.group()
        if token == "\n":
            mark = yaml.Mark(file, 0, mark.line + 1, 0, None, 0)
        elif token == "{":
            yield yaml.MappingStartEvent(None, None, True, mark)
        elif token == "}":
            yield yaml.MappingEndEvent()
        elif token == "[":
            yield yaml.SequenceStartEvent(None, None, True, mark)
        elif token == "]":
            yield yaml.SequenceEndEvent()
        elif token.startswith('"'):
            string = json.loads(token)
            if _SURROGATE.search(string):  # such text could not be printed or saved
                raise InputError("a \\u escape is half of a character", Location(file, mark.line + 1))
            yield yaml.ScalarEvent(None, None, (True, True), string, mark, style='"')
        else:
            yield yaml.ScalarEvent(None, None, (True, True), token, mark)


class _Composer:
    """Builds `Map`, `Seq` and `Text` from a parser's events, within the limits on size and depth.

    An alias shares its anchor's node, but counts as a copy, since whatever walks the document pays for one.
    """

    def __init__(self, events: Iterator[Any], file: str, faults: list[Fault]) -> None:
        self.events, self.file, self.faults = events, file, faults
        self.anchors: dict[str, tuple[Any, int, int]] = {}
        """Each anchored node with its size and its height."""
        self.size = 0
        self.deepest = 0

    def document(self) -> Any:
        documents = []
        for event in self.events:
            if isinstance(event, yaml.DocumentStartEvent):
                document = self.node(next(self.events), "", 0)
                if document != {}:  # a stray `---` makes an empty document
                    documents.append(document)
        if len(documents) > 1:
            raise InputError("a second document starts here; a file holds one", documents[1].location)
        return documents[0] if documents else Map()

    def node(self, event: Any, path: str, depth: int, is_key: bool = False) -> Any:
        location = Location(self.file, event.start_mark.line + 1, path)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise InputError(f"the alias *{event.anchor} has no anchor before it", location)
            node, size, height = self.anchors[event.anchor]
            self.count(size, depth + height, location)
            return node
        # What the counters gain from here to the end is this node's size and height.
        size_before, deepest_before, self.deepest = self.size, self.deepest, 0
        is_scalar = isinstance(event, yaml.ScalarEvent)
        self.count(1 + (len(event.value) // _CHARACTERS_PER_NODE if is_scalar else 0), depth, location)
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
                # A merge key: the mapping's other keys win, and so does an earlier base.
                for base in items_of(value):
                    for name, inherited in base.items():
                        mapping.setdefault(name, inherited)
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
