"""Check documents against their schema and the size limits, and gather every fault, not just the first."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from jsonschema import Draft7Validator, ValidationError, validators

from ck_matrix.errors import Fault, InputError, Location, unknown
from ck_matrix.files import Tree, decode
from ck_matrix.load.document import Map, Text, compose
from ck_matrix.load.schema import FORMAT

__all__ = ["MOST_FAULTS", "Faults", "SizeLimit", "TooLargeError", "check_format", "read_document", "validate"]

MOST_FAULTS = 100
MAX_ENTRIES = 10_000_000
_ENTRIES_PER_NODE = 10
"""What a value in a file counts as, since it carries its location."""

_KINDS = {"string": "text", "object": "a mapping", "array": "a list", "integer": "a whole number"}
_KINDS |= {"number": "a number", "boolean": "true or false"}


class TooLargeError(InputError):
    """Unlike other faults, it ends the loading at once."""


class SizeLimit:
    """Counts the entries of a whole root.

    Aliases, ranges, inheritance and selections each let a small file stand for a large matrix. Limits on
    single things would multiply, so one count covers them all, written out.
    """

    def __init__(self) -> None:
        self._left = MAX_ENTRIES

    def spend(self, entries: int, location: Location) -> None:
        self._left -= entries
        if self._left < 0:
            what = "with aliases, ranges, inheritance and selections written out"
            raise TooLargeError(f"the root is past the limit of {MAX_ENTRIES:,} entries, {what}", location)


class Faults(list[Fault]):
    """What is wrong with one root so far."""

    def __init__(self) -> None:
        super().__init__()
        self.size_limit = SizeLimit()

    def add(self, message: str, location: Location) -> None:
        self.append(Fault(message, location))
        if len(self) >= MOST_FAULTS:
            self.raise_any()

    @contextlib.contextmanager
    def catching(self) -> Iterator[None]:
        """Record the faults that the block raises, and go on after it."""
        try:
            yield
        except TooLargeError:
            raise
        except InputError as error:
            self.extend(error.faults)
            if len(self) >= MOST_FAULTS:
                self.raise_any()

    def raise_any(self) -> None:
        if self:
            first = list(dict.fromkeys(self))[:MOST_FAULTS]
            raise InputError(sorted(first, key=lambda fault: fault.location or Location("")))


def read_document(files: Tree, name: str, faults: Faults) -> Map:
    label = files.label(name)
    document = compose(decode(files.read(name), label), label, faults)
    if not isinstance(document, Map):
        raise InputError(f"expected a mapping, found {_found(document)}", document.location)
    document.location = Location(label, 1)
    faults.size_limit.spend(document.size * _ENTRIES_PER_NODE, Location(label))
    return document


def check_format(document: Map) -> None:
    version = document.get("format")
    if isinstance(version, Text) and version.number not in (None, FORMAT):
        raise InputError(f"format {version} is unknown; this release reads format {FORMAT}", version.location)


def validate(document: Map, schema: dict[str, Any], faults: Faults) -> None:
    """Report what breaks the schema and cut it out, so that the rest can be read and checked too."""
    cuts = []
    for error in _Validator(schema).iter_errors(document):
        node = error.instance
        if error.validator == "additionalProperties":
            known = error.schema["properties"]
            for key in node:
                if key not in known:
                    faults.add(unknown("key", key, known), key.location)
                    cuts.append((node, key))
        elif error.validator == "required":
            for key in error.schema["required"]:
                if key not in node:
                    faults.add(f"the key {key!r} is missing", node.location)
        else:
            faults.add(_explain(error), node.location)
            parent: Any = document
            *steps, last = error.absolute_path
            for step in steps:
                parent = parent[step]
            if "properties" in error.schema and isinstance(parent, Map):
                parent[last] = _empty_at(node.location)  # its name stays known, which spares follow-on errors
            else:
                cuts.append((parent, last))
    # Aliases share nodes, so one cut can be asked for twice. A list is cut from its end, which keeps
    # the remaining indices right.
    distinct = {(id(parent), key): (parent, key) for parent, key in cuts}
    for parent, key in sorted(distinct.values(), key=lambda cut: -cut[1] if isinstance(cut[1], int) else 0):
        del parent[key]


def _empty_at(location: Location) -> Map:
    empty = Map()
    empty.location = location
    return empty


def _found(node: Any) -> str:
    if isinstance(node, Text):
        return repr(node[:60])
    if isinstance(node, list):
        return "a list"
    return "a mapping" if node else "nothing"


def _explain(error: ValidationError) -> str:
    node, wanted = error.instance, error.validator_value
    if error.validator == "enum":
        assert isinstance(wanted, list)
        if isinstance(node, Text):
            return unknown("value", node, wanted)
        return f"expected text, found {_found(node)}"
    if error.validator == "type":
        kinds = [wanted] if isinstance(wanted, str) else list(wanted)  # type: ignore[arg-type]
        # Where text will do, numbers and booleans are allowed only for the sake of editors' validators.
        hidden = {"null", "number", "boolean"} if "string" in kinds else {"null"}
        names = [_KINDS[kind] for kind in kinds if kind not in hidden]
        if (
            kinds == ["number"]
            and isinstance(node, Text)
            and node.lower().strip("+-.").startswith(("inf", "nan"))
        ):
            names = ["a finite number"]
        return f"expected {' or '.join(names)}, found {_found(node)}"
    return error.message


def _bound(word: str, sign: int) -> Any:
    """A check of `minimum` or `maximum` for a number that is still text."""

    def check(validator: Any, limit: float, node: Any, _: Any) -> Iterator[ValidationError]:
        if validator.is_type(node, "number") and sign * (node.number - limit) < 0:
            yield ValidationError(f"must be at {word} {limit}, not {node}")

    return check


# Every single value in a document is `Text`, so a type is judged by what the text can be read as.
_Validator = validators.extend(  # type: ignore[no-untyped-call]
    Draft7Validator,
    {"minimum": _bound("least", 1), "maximum": _bound("most", -1)},
    type_checker=Draft7Validator.TYPE_CHECKER.redefine_many(
        {
            "null": lambda _, node: node == {},
            "number": lambda _, node: isinstance(node, Text) and node.number is not None,
            "integer": lambda _, node: isinstance(node, Text) and type(node.number) is int,
            "boolean": lambda _, node: isinstance(node, Text) and type(node.typed) is bool,
        }
    ),
)
