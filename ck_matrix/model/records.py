"""The shape that plan and result files share: a versioned header, then one record a line.

Every value is checked against its type as it is read, so a damaged or edited file is an `InputError` here and
never a surprise further on.
"""

from __future__ import annotations

import codecs
import contextlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from ck_matrix.errors import InputError, Location
from ck_matrix.files import read_bytes, read_json

__all__ = [
    "JOURNAL",
    "MAX_DOCUMENT_BYTES",
    "PLAN",
    "RUN_FILES",
    "Document",
    "decode_record",
    "document_lines",
    "dump_document",
    "encode_record",
    "holds_run",
    "record_decoder",
    "starts_like",
]

MAX_DOCUMENT_BYTES = 1 << 30

PLAN, JOURNAL = "plan.json", "journal.jsonl"
RUN_FILES = (PLAN, JOURNAL, "results.json", "junit.xml", "summary.md", "best.json", "report.html")
"""All that a run writes into its folder."""


def document_lines(header: Mapping[str, Any], key: str, records: Iterable[bytes]) -> Iterator[bytes]:
    """The file in pieces, so that a large one need not be in memory whole."""
    yield b"{\n"
    for name, value in header.items():
        yield f" {json.dumps(name)}: {json.dumps(value, default=msgspec.to_builtins)},\n".encode()
    yield f' "{key}": [\n'.encode()
    separator = b"  "
    for record in records:
        yield separator + record
        separator = b",\n  "
    yield b"\n ]\n}\n"


def dump_document(header: Mapping[str, Any], key: str, records: Iterable[Mapping[str, Any]]) -> str:
    encoded = (json.dumps(record).encode() for record in records)
    return b"".join(document_lines(header, key, encoded)).decode()


def encode_record(record: Mapping[str, Any]) -> bytes:
    """One line of JSON."""
    try:
        return msgspec.json.format(msgspec.json.encode(record), indent=0)
    except UnicodeEncodeError:  # a file name that is not UTF-8 reaches Python as half a surrogate pair
        return json.dumps(msgspec.to_builtins(record)).encode()


def record_decoder(axes: Sequence[str], fields: Sequence[Any]) -> msgspec.json.Decoder[Any]:
    """Reads a record into its id, its op, its value on each axis, and then `fields`, in that order."""
    on_axes = [
        (f"axis_{place}", str | None, msgspec.field(default=None, name=axis))
        for place, axis in enumerate(axes)
    ]
    kind = msgspec.defstruct("Record", [("id", str), ("op", str), *on_axes, *fields], kw_only=True, gc=False)
    return msgspec.json.Decoder(kind)


def decode_record(decoder: msgspec.json.Decoder[Any], data: bytes | msgspec.Raw) -> Any:
    """Raises `ValueError` where the data is not JSON, or not of the decoder's type."""
    try:
        return decoder.decode(data)
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None
    except msgspec.DecodeError:
        # Format 1 was first written by Python's own encoder, which lets NaN and lone surrogates through.
        loose = json.loads(bytes(data), parse_constant=lambda _: 0.0)
    try:
        return decoder.decode(json.dumps(loose, ensure_ascii=False).encode(errors="replace"))
    except msgspec.DecodeError as error:
        raise ValueError(str(error)) from None


def starts_like(path: Path, *keys: str) -> bool:
    """Whether a file is one of ours whose first key after `format` is one of `keys`."""
    try:
        with path.open("rb") as file:
            start = re.match(rb'\{\s*"format": \d+,\s*"(\w+)":', file.read(100))
    except OSError:
        return False
    return start is not None and start[1].decode() in keys


def holds_run(folder: Path) -> bool:
    return starts_like(folder / JOURNAL, "plan_id") or starts_like(folder / "results.json", "run_id")


class Document:
    """A file whose format is known to be right. Its keys are decoded as they are asked for."""

    _TOP = msgspec.json.Decoder(dict[str, msgspec.Raw])

    def __init__(self, path: Path, kind: str, version: int) -> None:
        self._kind, self._location = kind, Location(str(path))
        content = read_bytes(path, limit=MAX_DOCUMENT_BYTES).removeprefix(codecs.BOM_UTF8)
        try:
            self._keys: dict[str, msgspec.Raw] = decode_record(self._TOP, content)
        except (ValueError, RecursionError):
            read_json(path, MAX_DOCUMENT_BYTES)  # this names the line, if the syntax is at fault
            self._keys = {}
        if "format" not in self._keys:
            raise InputError(f"not a {kind} file: it has no `format`", self._location)
        if (found := self.get("format", Any)) != version:
            raise InputError(
                f"format {found!r} is unknown; this release reads format {version}", self._location
            )

    def __contains__(self, key: str) -> bool:
        return key in self._keys

    def get(self, key: str, kind: Any, default: Any = msgspec.NODEFAULT) -> Any:
        if key not in self._keys:
            if default is msgspec.NODEFAULT:
                raise InputError(f"not a {self._kind} file: the key {key!r} is missing", self._location)
            return default
        with self.checking(key):
            return decode_record(msgspec.json.Decoder(kind), self._keys[key])

    def records(self, key: str) -> Sequence[msgspec.Raw]:
        records: Sequence[msgspec.Raw] = self.get(key, list[msgspec.Raw])
        return records

    @contextlib.contextmanager
    def checking(self, key: str) -> Iterator[None]:
        """Report a `ValueError` as a fault of the file under this key."""
        try:
            yield
        except (ValueError, RecursionError) as error:
            raise InputError(f"not a {self._kind} file: in {key!r}: {error}", self._location) from None
