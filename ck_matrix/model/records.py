"""The shape that plan and result files share: a versioned header, then one record a line."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from ck_matrix.errors import InputError, Location
from ck_matrix.files import read_json

__all__ = ["MAX_DOCUMENT_BYTES", "dump_document", "read_document"]

MAX_DOCUMENT_BYTES = 1 << 30

T = TypeVar("T")


def dump_document(header: Mapping[str, Any], key: str, records: Iterable[Mapping[str, Any]]) -> str:
    fields = "".join(f" {json.dumps(name)}: {json.dumps(value)},\n" for name, value in header.items())
    lines = ",\n".join(f"  {json.dumps(record)}" for record in records)
    return f'{{\n{fields} "{key}": [\n{lines}\n ]\n}}\n'


def read_document(path: Path, kind: str, version: int, convert: Callable[[dict[str, Any]], T]) -> T:
    document = read_json(path, MAX_DOCUMENT_BYTES)
    location = Location(str(path))
    if not isinstance(document, dict) or "format" not in document:
        raise InputError(f"not a {kind} file: it has no `format`", location)
    if document["format"] != version:
        raise InputError(
            f"format {document['format']!r} is unknown; this release reads format {version}", location
        )
    try:
        return convert(document)
    except KeyError as error:
        raise InputError(f"not a {kind} file: the key {error} is missing", location) from None
    except (TypeError, ValueError, AttributeError, OverflowError) as error:
        raise InputError(f"not a {kind} file: {error}", location) from None
