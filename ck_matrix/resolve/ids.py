"""From a target's id back to the target, or to its point in a cell.

An id reads `BACKEND:OP:VALUE:...:NAME=VALUE,...`. It leaves out each parameter that is at its default.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from urllib.parse import unquote

import numpy as np

from ck_matrix.errors import InputError, unknown
from ck_matrix.load.document import Text
from ck_matrix.model.matrix import Matrix
from ck_matrix.model.spaces import Space
from ck_matrix.model.targets import Cell, Scalar, Target, spell
from ck_matrix.resolve.points import FREE, Codes, Points

__all__ = ["encode_assignments", "encode_ids", "id_assignments", "parse_target"]


def id_assignments(target_id: str) -> list[str]:
    """The `NAME=VALUE` words that end an id, as the id spells them."""
    tail = target_id.rpartition(":")[2]
    return tail.split(",") if "=" in tail else []


def parse_target(matrix: Matrix, text: str) -> Target:
    """The target named by an id, valid or not. Raises `InputError` where the id names nothing."""
    words = text.strip().split(":")
    if len(words) < 2:
        raise InputError(f"{text!r} is not a target id, which reads BACKEND:OP:VALUE:...:NAME=VALUE,...")
    backend = matrix.backend(unquote(words[0])).name
    op = matrix.op(unquote(words[1]))
    assignments = id_assignments(words[-1])
    axis_words = words[2:-1] if assignments else words[2:]

    axes = sorted(op.values)
    if len(axis_words) != len(axes):
        raise InputError(f"an id of {op.name} has one value for each of: {', '.join(axes) or 'no axis'}")
    coordinates = {}
    for axis, word in zip(axes, axis_words, strict=True):
        coordinates[axis] = matrix.axes[axis].find(unquote(word))

    space = matrix.spaces.get((backend, op.name))
    if space is None:
        raise InputError(f"{op.name} has no space for the back end {backend}")
    params = space.defaults
    for name, spelling in map(_split, filter(None, assignments)):
        params[name] = _value(space, name, spelling)
    if missing := [name for name in space.params if name not in params]:
        raise InputError(f"the id gives no value for {', '.join(missing)}")
    return Target.of(backend, Cell.of(op.name, coordinates), dict(sorted(params.items())), space.defaults)


def encode_ids(points: Points, defaults: Mapping[str, Scalar], target_ids: Sequence[str]) -> Codes:
    """The codes of many ids of one cell. `points.contains` then says which of them are valid today."""
    word_numbers: dict[str, int] = {"": 0}
    rows = []
    for target_id in target_ids:
        row = []
        for word in id_assignments(target_id):
            row.append(word_numbers.setdefault(word, len(word_numbers)))
        rows.append(row)
    table = np.zeros((len(rows), max(map(len, rows), default=0)), np.intp)
    for place, row in enumerate(rows):
        table[place, : len(row)] = row
    return encode_assignments(points, defaults, list(word_numbers), table)


def encode_assignments(
    points: Points, defaults: Mapping[str, Scalar], words: Sequence[str], table: Codes
) -> Codes:
    """As `encode_ids`, for ids held as a table: a row for each id, of indices into `words`.

    A word is one of `id_assignments`, or empty to pad a row. An id with a parameter or a value that the
    space does not list gets a row of `FREE`.
    """
    places = {}
    for column, (name, values) in enumerate(points.params.items()):
        for code, value in enumerate(values):
            places[name, spell(value)] = column, code

    # Each word writes one code into one column. Two spare columns take the padding and the unknown words.
    width = len(points.params)
    padding, unknown_word = (width, 0), (width + 1, 1)
    writes = np.zeros((len(words), 2), np.intp)
    for number, word in enumerate(words):
        writes[number] = places.get(_split(word), unknown_word) if word else padding
    codes = np.zeros((len(table), width + 2), np.intp)
    codes[:, :width] = points.encode_defaults(defaults)
    np.put_along_axis(codes, writes[:, 0][table], writes[:, 1][table], axis=1)
    codes[codes[:, -1] == 1] = FREE
    return codes[:, :width]


def _split(assignment: str) -> tuple[str, str]:
    name, _, word = assignment.partition("=")
    return name, unquote(word)


def _value(space: Space, name: str, spelling: str) -> Scalar:
    if name not in space.params:
        raise InputError(unknown("parameter", name, space.params))
    for value in space.params[name].values:
        if spell(value) == spelling:
            return value
    # Not listed, but a config may list it, and `explain` should be able to talk about it.
    return Text(spelling).typed
