"""The targets chosen for a tier and a date, and the file that holds them."""

from __future__ import annotations

import dataclasses
import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ck_matrix.files import write_atomically
from ck_matrix.model.records import dump_document, read_document
from ck_matrix.model.targets import Cell, Target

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

    @property
    def id(self) -> str:
        content = json.dumps([self.tier, self.date, self.config, [target.id for target in self.targets]])
        return hashlib.sha256(content.encode()).hexdigest()[:16]

    def to_json(self) -> str:
        header = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        del header["targets"], header["reasons"]
        header["coverage"] = dataclasses.asdict(self.coverage)
        header["empty_cells"] = [cell.record(self.axes) for cell in self.empty_cells]
        records = (
            target.record(self.axes)
            | ({"reason": self.reasons[target.id]} if target.id in self.reasons else {})
            for target in self.targets
        )
        return dump_document({"format": FORMAT, "id": self.id, **header}, "targets", records)

    def save(self, path: Path) -> None:
        write_atomically(path, self.to_json())

    @classmethod
    def load(cls, path: Path) -> Plan:
        return read_document(path, "plan", FORMAT, cls._from_document)

    @classmethod
    def _from_document(cls, document: dict[str, Any]) -> Plan:
        backend, axes, records = str(document["backend"]), tuple(document["axes"]), document["targets"]
        targets = tuple(dict.fromkeys(Target.from_record(record, backend, axes) for record in records))
        _check_ids(backend, targets)
        shares = document.get("coverage", {})
        return cls(
            backend=backend,
            tier=str(document["tier"]),
            date=str(document["date"]),
            seed=int(document["seed"]),
            axes=axes,
            device_axis=document["device_axis"],
            targets=targets,
            budget=document.get("budget"),
            coverage=Coverage(**{name: Share(**share) for name, share in shares.items()}),
            complete_by=document.get("complete_by"),
            empty_cells=tuple(Cell.from_record(record, axes) for record in document.get("empty_cells", ())),
            reasons={record["id"]: record["reason"] for record in records if "reason" in record},
            config=document.get("config"),
        )


def _check_ids(backend: str, targets: Iterable[Target]) -> None:
    """Results and history go by the id, so an edited target must not run under its old one."""
    alike: defaultdict[tuple[Cell, object, object], list[Target]] = defaultdict(list)
    for target in targets:
        # Types too: 1, 1.0 and true are equal, and `Target.many` would spell them all one way.
        alike[target.cell, tuple(target.params), tuple(map(type, target.params.values()))].append(target)
    for (cell, _, _), own in alike.items():
        bare = Target.of(backend, cell, {}, {}).id
        in_full = Target.many(backend, cell, [target.params for target in own], {})
        for target, full in zip(own, in_full, strict=True):
            if not target.id.startswith(bare) or not _words(target.id) <= _words(full.id):
                raise ValueError(f"the id {target.id} does not match its target, which reads {full.id}")


def _words(target_id: str) -> set[str]:
    return set(target_id.replace(":", ",").split(","))
