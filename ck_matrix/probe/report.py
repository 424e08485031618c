"""What the trials say of each cell, and the YAML that would follow from it."""

from __future__ import annotations

import dataclasses
import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import yaml

from ck_matrix.model.axes import Selector
from ck_matrix.model.matrix import Matrix
from ck_matrix.model.results import Result
from ck_matrix.model.signatures import telling_line
from ck_matrix.model.targets import Cell
from ck_matrix.resolve.cells import Standing, standings
from ck_matrix.review.products import columns_of, fold
from ck_matrix.text import count, printable

__all__ = ["ProbeReport", "ProbedCell", "judge_cell"]

Outcome = Literal["works", "unproven", "skips", "fails", "untried"]
Claim = Literal["supported", "unsupported", "blank"]

_HEADINGS: Mapping[tuple[bool, Outcome], str] = {
    (False, "works"): "Could be switched on",
    (True, "skips"): "Claimed, but every test skips",
    (True, "fails"): "Claimed, but fails",
    (False, "unproven"): "No failure, but not run on its own device, so not proposed",
    (False, "fails"): "Fails, and stays off",
    (False, "skips"): "Skips, and stays off",
    (False, "untried"): "Could not be tried",
}


@dataclass(frozen=True, slots=True)
class ProbedCell:
    cell: Cell
    claim: Claim
    finding: Outcome
    tried: int
    detail: str


def judge_cell(cell: Cell, claim: Claim, results: Sequence[Result], why_untried: str) -> ProbedCell:
    """Only passes on the cell's own device can switch it on, and a single failure keeps it off."""
    # What a claimed cell is known to do is no news. For one that is off, it is a reason to stay so.
    failures = [
        result
        for result in results
        if result.failed or (claim != "supported" and result.status == "known-failure")
    ]
    finding: Outcome
    if not results:
        finding, detail = "untried", why_untried
    elif failures:
        finding, detail = "fails", f"{failures[0].status}: {telling_line(failures[0].error)}"
    elif all(result.status == "skipped" for result in results):
        finding, detail = "skips", telling_line(results[0].error)
    elif proof := next((result for result in results if result.verified), None):
        finding, detail = "works", f"passed on {proof.ran_on}"
    else:
        place = next((result.ran_on for result in results if result.ran_on), None)
        finding, detail = "unproven", f"passed on {place}" if place else "not executed here"
    return ProbedCell(cell, claim, finding, len(results), detail)


@dataclass(frozen=True, slots=True)
class ProbeReport:
    matrix: Matrix
    cells: Sequence[ProbedCell]

    @property
    def false_claims(self) -> list[ProbedCell]:
        return [one for one in self.cells if one.claim == "supported" and one.finding in ("skips", "fails")]

    def to_text(self) -> str:
        lines = []
        for (is_claimed, finding), heading in _HEADINGS.items():
            by_detail = defaultdict(list)
            for probed in self.cells:
                if (probed.claim == "supported", probed.finding) == (is_claimed, finding):
                    by_detail[probed.detail].append(probed.cell)
            if by_detail:
                lines.append(f"{heading}: {count(sum(map(len, by_detail.values())), 'cell')}")
                for detail, cells in by_detail.items():
                    lines += [f"  {product}: {detail}" for product in fold(cells, columns_of(self.matrix))]
                lines.append("")
        tried = sum(probed.tried for probed in self.cells)
        lines.append(
            f"Tried {count(tried, 'target')} in {count(len(self.cells), 'cell')}. No file was changed."
        )
        if proposal := self.proposal():
            lines += ["", "Put these keys in place of those in matrix/:", "", _dump(proposal)]
        return printable("\n".join(lines))

    def to_yaml(self) -> str:
        return _dump(self.proposal())

    def to_json(self) -> str:
        records = []
        for probed in self.cells:
            facts = {name: getattr(probed, name) for name in ("claim", "finding", "tried", "detail")}
            records.append(probed.cell.record(self.matrix.axes) | facts)
        return json.dumps({"format": 1, "cells": records, "proposal": self.proposal()}, indent=1)

    def proposal(self) -> dict[str, Any]:
        """The keys of ops and notes, with the values that would make the claims match the findings.

        A claimed cell that fails is a fault to mend, so it is not proposed to be switched off.
        """
        on = {
            probed.cell for probed in self.cells if probed.claim != "supported" and probed.finding == "works"
        }
        off = {probed.cell for probed in self.false_claims if probed.finding == "skips"}
        matrix = self._with_values_of(on)
        claimed = {standing.cell for standing in standings(self.matrix) if standing.supported}
        everything = list(standings(matrix))
        sections: dict[str, dict[str, Any]] = {"axes": self._axes_entries(on), "ops": {}, "notes": {}}
        for name in dict.fromkeys(cell.op for cell in sorted(on | off)):
            of_op = [standing for standing in everything if standing.cell.op == name]
            # A new value brings all its combinations with it, and those that were not proven must stay off.
            unproven = {standing.cell for standing in of_op if standing.supported} - claimed - on
            if entry := self._op_entry(
                matrix, name, of_op, on, {cell for cell in off if cell.op == name} | unproven
            ):
                sections["ops"][name] = entry
        for name in matrix.notes:
            if entry := self._note_entry(matrix, name, everything, on):
                sections["notes"][name] = entry
        return {title: section for title, section in sections.items() if section}

    def _with_values_of(self, cells: Iterable[Cell]) -> Matrix:
        ops = dict(self.matrix.ops)
        for cell in cells:
            values = {}
            for axis, listed in ops[cell.op].values.items():
                known = self.matrix.axes[axis].values
                values[axis] = tuple(value for value in known if value in listed or value == cell.get(axis))
            untried = tuple(selector for selector in ops[cell.op].untried if not selector.matches(cell))
            ops[cell.op] = dataclasses.replace(ops[cell.op], values=values, untried=untried)
        return dataclasses.replace(self.matrix, ops=ops)

    def _axes_entries(self, on: set[Cell]) -> dict[str, Any]:
        """A value that is `like` another is switched on op by op, under its own `supported`."""
        entries: dict[str, Any] = {}
        for cell in sorted(on):
            for selector in self.matrix.ops[cell.op].untried:
                if selector.matches(cell):
                    [axis] = selector.values
                    value = self.matrix.axes[axis].values[str(cell.get(axis))]
                    so_far = {"like": value.attributes["like"], "supported": sorted(value.supported_ops)}
                    entry = entries.setdefault(axis, {"values": {}})["values"].setdefault(value.name, so_far)
                    entry["supported"] = sorted({*entry["supported"], cell.op})
        return entries

    def _op_entry(
        self, matrix: Matrix, name: str, of_op: Sequence[Standing], on: set[Cell], off: set[Cell]
    ) -> dict[str, Any]:
        op, declared = matrix.ops[name], self.matrix.ops[name]
        entry: dict[str, Any] = {}
        for axis, values in op.values.items():
            if set(values) != set(declared.values[axis]):
                entry[axis] = list(values)
        was_off = _matching(op.unsupported, of_op)
        if (now_off := (was_off - on) | off) != was_off:
            is_whole_op = not op.values and now_off
            if is_whole_op or any(not selector.values for selector in op.unsupported):
                entry["supported"] = not is_whole_op
            if op.values:
                entry["unsupported"] = _selections(matrix, now_off, with_op=False)
        for state, selectors in op.states.items():
            if not matrix.states[state].supported and (members := _matching(selectors, of_op)) & on:
                entry.setdefault("states", {})[state] = _selections(matrix, members - on, with_op=False)
        return entry

    def _note_entry(
        self, matrix: Matrix, name: str, everything: Sequence[Standing], on: set[Cell]
    ) -> dict[str, Any]:
        note, entry = matrix.notes[name], {}
        if (turned_off := _matching(note.unsupported, everything)) & on:
            entry["unsupported"] = _selections(matrix, turned_off - on, with_op=True)
        allowed = _matching(note.only, everything)
        if held_off := {
            cell for cell in on - allowed if any(selector.has_op(cell.op) for selector in note.only)
        }:
            entry["only"] = _selections(matrix, allowed | held_off, with_op=True)
        return entry


def _matching(selectors: Sequence[Selector], among: Iterable[Standing]) -> set[Cell]:
    return {
        standing.cell for standing in among if any(selector.matches(standing.cell) for selector in selectors)
    }


def _selections(matrix: Matrix, cells: Iterable[Cell], with_op: bool) -> list[dict[str, Any]]:
    selections = []
    for product in fold(sorted(cells), columns_of(matrix)):
        lists = {axis: list(values) for axis, values in product.values.items()}
        selections.append({"op": product.op, **lists} if with_op else lists)
    return selections


def _dump(document: Mapping[str, Any]) -> str:
    # Names that were read from YAML carry their place, which must not be dumped.
    plain = json.loads(json.dumps(document))
    return yaml.safe_dump(plain, default_flow_style=None, sort_keys=False, width=110, allow_unicode=True)
