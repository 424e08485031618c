"""The cases of a GoogleTest program, from the JSON that `--gtest_list_tests` writes.

GoogleTest names a case `INSTANCE/SUITE/TYPE.TEST/VALUE`, where TYPE and VALUE are places in their lists. The
listing also prints the type and the value themselves, and those become the case's parameters.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass

import msgspec

from ck_matrix.model.cases import Case, numbered_copies
from ck_matrix.model.targets import Scalar

__all__ = ["read_listing"]

_LONGEST = 80
_UNPRINTABLE = re.compile(r"\d+-byte object <|0x[0-9a-f]{6,}|^$")
"""Bytes and addresses, which differ from one process to the next."""
_TUPLE = re.compile(r"\((.*)\)|std::(?:__\w+::)?(?:tuple|pair)<(.*)>|ck_tile::tuple<(.*)>", re.DOTALL)


@dataclass(frozen=True, slots=True)
class _Test:
    name: str
    file: str = ""
    type_param: str | None = None
    value_param: str | None = None


@dataclass(frozen=True, slots=True)
class _Suite:
    name: str
    testsuite: list[_Test]


@dataclass(frozen=True, slots=True)
class _Listing:
    testsuites: list[_Suite]


def read_listing(program: str, text: str) -> tuple[list[Case], set[str]]:
    """The cases, each labelled with GoogleTest's own name, and the source files that define them."""
    cases, files = [], set()
    for suite in msgspec.json.decode(text, type=_Listing).testsuites:
        for test in suite.testsuite:
            params: dict[str, Scalar] = {}
            words = suite.name.split("/")
            if test.type_param is not None:
                params |= _named("type", test.type_param, words.pop())
            if len(words) > 1:
                params["instance"] = "/".join(words[:-1])
            function, _, value_label = test.name.partition("/")
            if value_label:
                params |= _named("value", test.value_param or "", value_label)
            cases.append(Case(f"{program}::{words[-1]}::{function}", params, (f"{suite.name}.{test.name}",)))
            files.add(test.file)
    return numbered_copies(cases), files - {""}


def _named(kind: str, printed: str, label: str) -> dict[str, Scalar]:
    """A tuple, as `Combine` and CK's typed tests make, gives a parameter for each member."""
    if _UNPRINTABLE.search(printed):
        return {kind: label if not label.isdigit() else f"{kind}{label}"}
    if (match := _TUPLE.fullmatch(printed.strip())) and match.lastindex:
        members = list(_members(match[match.lastindex]))
        return {f"{kind}{place}": _scalar(member) for place, member in enumerate(members)}
    return {kind: _scalar(printed)}


def _members(text: str) -> Iterator[str]:
    """Split at the commas that lie outside any bracket or string."""
    depth, start = 0, 0
    for token in re.finditer(r'"(?:\\.|[^"\\])*"|\'(?:\\.|[^\'\\])\'|[][(){}<>,]', text):
        depth += (token[0] in "([{<") - (token[0] in ")]}>")
        if token[0] == "," and depth == 0:
            yield text[start : token.start()]
            start = token.end()
    yield text[start:]


def _scalar(printed: str) -> Scalar:
    text = " ".join(printed.split())
    if re.fullmatch(r"-?(0|[1-9]\d{0,14})", text):
        return int(text)
    if re.fullmatch(r"-?\d+\.\d+", text):
        return float(text)
    if text in ("true", "false"):
        return text == "true"
    # Namespaces make a type too long to read. Should two types then be spelt alike, they are numbered.
    text = (
        text[1:-1]
        if re.fullmatch(r'"[^"]+"', text)
        else re.sub(r"(\w+::|\(anonymous namespace\)::)+", "", text)
    )
    if len(text) > _LONGEST:
        return f"{text[: _LONGEST - 12]}...{hashlib.sha256(text.encode()).hexdigest()[:8]}"
    return text
