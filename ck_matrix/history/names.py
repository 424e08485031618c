"""The numbers by which the history's arrays name words, cells and targets.

A target is stored as the words of its id, so it keeps its past for as long as it keeps its id.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray

from ck_matrix.history.database import Database
from ck_matrix.history.schema import Rows, pack, unpack
from ck_matrix.model.targets import Cell, Target, spell
from ck_matrix.resolve.targets import Resolver

__all__ = ["Names"]


class Names:
    """The names of one back end, for the length of one transaction."""

    def __init__(self, database: Database, backend: str) -> None:
        self.database, self.backend = database, backend
        self.texts: dict[int, str] = dict(database.execute("SELECT id, text FROM word"))
        self._words = {text: number for number, text in self.texts.items()}
        rows = database.execute("SELECT id, op, coordinates FROM cell WHERE backend = ?", [backend])
        self.cells = {number: Cell.of(op, json.loads(values)) for number, op, values in rows}
        self.cell_numbers: dict[Cell, int] = {cell: number for number, cell in self.cells.items()}
        self._tables: dict[int, Rows] = {}

    def word(self, text: str) -> int:
        if text not in self._words:
            stored = text.encode(errors="backslashreplace").decode()  # a tool's output may hold surrogates
            self.database.execute("INSERT OR IGNORE INTO word (text) VALUES (?)", [stored])
            [number] = self.database.execute("SELECT id FROM word WHERE text = ?", [stored]).fetchone()
            self._words[text], self.texts[number] = number, stored
        return self._words[text]

    def cell(self, cell: Cell) -> int:
        if cell not in self.cell_numbers:
            row = [self.backend, cell.op, json.dumps(cell.values), pack(np.zeros((0, 1)))]
            number = self.database.execute("INSERT INTO cell VALUES (NULL, ?, ?, ?, ?)", row).lastrowid or 0
            self.cell_numbers[cell], self.cells[number] = number, cell
        return self.cell_numbers[cell]

    def targets(self, cell: int, targets: Sequence[Target]) -> list[int]:
        """The numbers of some targets within their cell. Those never seen before are added."""
        pairs = [target.id.rpartition(":")[2] for target in targets]
        words = [list(map(self.word, own.split(","))) if "=" in own else [] for own in pairs]
        old = self._table(cell)
        width = max(old.shape[1], *map(len, words))
        given = np.array([own + [0] * (width - len(own)) for own in words], "<i4")
        numbers = {
            key: row for row, key in enumerate(_keys(np.pad(old, [(0, 0), (0, width - old.shape[1])])))
        }
        found = [numbers.setdefault(key, len(numbers)) for key in _keys(given)]
        if len(numbers) > len(old):
            self._tables[cell] = np.frombuffer(b"".join(numbers), "<i4").reshape(-1, width)
            self.database.execute(
                "UPDATE cell SET targets = ? WHERE id = ?", [pack(self._tables[cell]), cell]
            )
        return found

    def points(self, resolver: Resolver, cell: int, targets: Sequence[int] | Rows) -> NDArray[np.int64]:
        """Where stored targets stand among the cell's points today, with -1 for one that is not valid."""
        points, words = resolver.points(self.cells[cell]), self._table(cell)[targets]
        if not points.count:
            return np.full(len(words), -1)
        places = {
            (name, spell(value)): (column, code)
            for column, (name, values) in enumerate(points.params.items())
            for code, value in enumerate(values)
        }
        # Two further columns take what is no parameter: the padding, and words that the space has lost.
        padding, lost = len(points.params), len(points.params) + 1
        meanings = np.zeros((words.max(initial=0) + 1, 2), np.intp)
        meanings[0] = padding, 0
        for word in (np.flatnonzero(np.bincount(words.ravel())[1:]) + 1).tolist():
            name, _, value = self.texts[word].partition("=")
            meanings[word] = places.get((name, unquote(value)), (lost, -1))
        defaults = resolver.matrix.spaces[self.backend, self.cells[cell].op].defaults
        start = [places.get((name, spell(defaults.get(name, ""))), (0, -1))[1] for name in points.params]
        codes = np.tile([*start, 0, 0], (len(words), 1))
        np.put_along_axis(codes, meanings[:, 0][words], meanings[:, 1][words], axis=1)
        return np.where((codes >= 0).all(axis=1), points.numbers(np.maximum(codes[:, :padding], 0)), -1)

    def target_id(self, cell: int, target: int) -> str:
        pairs = ",".join(self.texts[word] for word in self._table(cell)[target].tolist() if word)
        return f"{Target.of(self.backend, self.cells[cell], {}, {}).id}:{pairs}".rstrip(":")

    def _table(self, cell: int) -> Rows:
        if cell not in self._tables:
            [packed] = self.database.execute("SELECT targets FROM cell WHERE id = ?", [cell]).fetchone()
            self._tables[cell] = unpack(packed)
        return self._tables[cell]


def _keys(rows: Rows) -> list[bytes]:
    keys: list[bytes] = np.ascontiguousarray(rows, "<i4").view(f"V{4 * rows.shape[1]}").ravel().tolist()
    return keys
