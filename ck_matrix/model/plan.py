"""The targets chosen for a tier and a date, and the file that holds them."""

from __future__ import annotations

import datetime
import hashlib
import json
import typing
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from ck_matrix.files import write_atomically
from ck_matrix.model.records import Document, decode_record, document_lines, record_decoder
from ck_matrix.model.targets import Cell, Scalar, Target

__all__ = ["NAMED_TIER", "Coverage", "Plan", "Share"]

FORMAT = 1
NAMED_TIER = "named"
"""The tier of a plan that was not sampled, but made of targets that were named."""


@dataclass(frozen=True, slots=True)
class Share:
    covered: int = 0
    valid: int = 0

    @property
    def fraction(self) -> float:
        return self.covered / self.valid if self.valid else 1.0

    def __add__(self, other: Share) -> Share:
        return Share(self.covered + other.covered, self.valid + other.valid)

    def __str__(self) -> str:
        # Rounded down, so that 100.0% means all.
        return f"{1000 * self.covered // self.valid / 10 if self.valid else 100:.1f}%"


@dataclass(frozen=True, slots=True)
class Coverage:
    """Pairs and triples are of the parameters that vary within a cell, summed over the cells."""

    cells: Share = Share()
    targets: Share = Share()
    pairs: Share = Share()
    triples: Share = Share()

    def __add__(self, other: Coverage) -> Coverage:
        return Coverage(
            self.cells + other.cells,
            self.targets + other.targets,
            self.pairs + other.pairs,
            self.triples + other.triples,
        )


@dataclass(frozen=True, slots=True)
class Plan:
    backend: str
    tier: str
    date: str
    seed: int
    axes: tuple[str, ...]
    device_axis: str | None
    targets: tuple[Target, ...]
    """In an order that makes any prefix a fair sample."""
    budget: int | None = None
    coverage: Coverage = Coverage()
    complete_by: str | None = None
    """The day by which daily plans from `date` on will have run every target of these cells."""
    empty_cells: tuple[Cell, ...] = ()
    """Selected cells that have no valid target."""
    reasons: Mapping[str, str] = field(default_factory=dict)
    """Why a target is in, by id, where the sampler was told to take it."""
    config: str | None = None
    """The text of the file that replaced the spaces' value lists."""

    unplaced_files: tuple[str, ...] = ()
    """For a plan of changes, the changed files that no space claims."""
    covers_checkout: bool = False
    """For a plan of changes, whether those of the back end's own checkout were counted."""
    pairs_by: str | None = None
    triples_by: str | None = None
    """Where there is no `complete_by`, the same for each cell's pairs and triples of parameter values."""
    unread_files: tuple[str, ...] = ()
    """For a plan of changes, the changed C and C++ files that no recorded build read."""

    @property
    def id(self) -> str:
        content = json.dumps([self.tier, self.date, self.config, [target.id for target in self.targets]])
        return hashlib.sha256(content.encode()).hexdigest()[:16]

    def to_json(self) -> str:
        return b"".join(self._lines()).decode()

    def save(self, path: Path | str) -> None:
        write_atomically(Path(path), self._lines())

    def _lines(self) -> Iterator[bytes]:
        header: dict[str, Any] = {"format": FORMAT, "id": self.id}
        for name in _HEADER:
            header[name] = getattr(self, name)
        header["empty_cells"] = [cell.record(self.axes) for cell in self.empty_cells]
        for name in _OPTIONAL_HEADER:
            if getattr(self, name):
                header[name] = getattr(self, name)
        return document_lines(header, "targets", map(self._line, self.targets))

    def _line(self, target: Target) -> bytes:
        record = target.record(self.axes)
        if target.id in self.reasons:
            record["reason"] = self.reasons[target.id]
        return json.dumps(record).encode()

    @classmethod
    def load(cls, path: Path | str) -> Plan:
        document = Document(Path(path), "plan", FORMAT)
        backend, axes = document.get("backend", str), document.get("axes", tuple[str, ...])
        header, types = {}, typing.get_type_hints(cls)
        for name in (*_HEADER, *_OPTIONAL_HEADER):
            if name in _REQUIRED or (name in document and name != "empty_cells"):
                header[name] = document.get(name, types[name])
        for name in _DATES:
            if header.get(name) is not None:
                document.get(name, datetime.date)  # only to check it: a plan holds its days as text
        empty_cells = []
        for record in document.get("empty_cells", list[dict[str, str | None]], ()):
            empty_cells.append(Cell.of(str(record.get("op")), {axis: record.get(axis) for axis in axes}))
        records = document.records("targets")
        with document.checking("targets"):
            targets, reasons = _read_targets(records, backend, axes)
            _check_ids(backend, targets)
        return cls(targets=targets, reasons=reasons, empty_cells=tuple(empty_cells), **header)


_REQUIRED = ("backend", "tier", "date", "seed", "axes", "device_axis")
_DATES = ("date", "complete_by", "pairs_by", "triples_by")
_HEADER = (*_REQUIRED, "budget", "coverage", "complete_by", "empty_cells", "config")
_OPTIONAL_HEADER = ("unplaced_files", "covers_checkout", "pairs_by", "triples_by", "unread_files")


def _read_targets(
    records: Iterable[msgspec.Raw], backend: str, axes: tuple[str, ...]
) -> tuple[tuple[Target, ...], dict[str, str]]:
    """A target that is listed twice counts once."""
    decoder = record_decoder(axes, [("params", dict[str, Scalar]), ("reason", str | None, None)])
    targets: dict[str, Target] = {}
    cells: dict[tuple[str | None, ...], Cell] = {}  # a cell has many targets, which can share one object
    reasons = {}
    for data in records:
        target_id, op, *values, params, reason = msgspec.structs.astuple(decode_record(decoder, data))
        if (key := (op, *values)) not in cells:
            cells[key] = Cell.of(op, dict(zip(axes, values, strict=True)))
        targets.setdefault(target_id, Target(target_id, backend, cells[key], params))
        if reason is not None:
            reasons[target_id] = reason
    return tuple(targets.values()), reasons


def _check_ids(backend: str, targets: Iterable[Target]) -> None:
    """Results and history go by the id, so an edited target must not run under its old one."""
    alike: defaultdict[tuple[Cell, object, object], list[Target]] = defaultdict(list)
    for target in targets:
        # Types too: 1, 1.0 and true are equal, and `Target.many` would spell them all one way.
        alike[target.cell, tuple(target.params), tuple(map(type, target.params.values()))].append(target)
    for (cell, _, _), group in alike.items():
        bare = Target.of(backend, cell, {}, {}).id
        in_full = Target.many(backend, cell, [target.params for target in group], {})
        for target, full in zip(group, in_full, strict=True):
            # An id leaves out the parameters that are at their default, so it has some of the full words.
            if target.id != full.id and not (
                target.id.startswith(bare) and _words(target.id) <= _words(full.id)
            ):
                raise ValueError(f"the id {target.id} does not match its target, which reads {full.id}")


def _words(target_id: str) -> set[str]:
    return set(target_id.replace(":", ",").split(","))
