"""Draft a root from a page's tables and footnotes, in files that are laid out to be read and edited."""

from __future__ import annotations

import itertools
import json
import math
import re
import textwrap
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

import yaml

from ck_matrix.errors import Fault, InputError, Location
from ck_matrix.importing.cells import MIXED, PARTIAL, CellReader, GridRow, Reading, as_cell
from ck_matrix.importing.tables import SupportTable, fits_product
from ck_matrix.load.page import OUTPUT, TEMPLATE
from ck_matrix.load.sampling import WEIGHTS_FILE
from ck_matrix.load.schema import FORMAT
from ck_matrix.model.page import MARK_PLACE, Column
from ck_matrix.render.inline import to_text
from ck_matrix.render.marks import IMPLEMENTED
from ck_matrix.render.text import escape

__all__ = ["CITATION", "RootDraft", "unused_name"]

CITATION = re.compile(r"\\?\[\^?([\w.-]{1,40})\\?\]")
_LONGEST_NAME = 160
_CITATIONS = re.compile(rf"(?:{CITATION.pattern},? ?){{1,50}}$")
_WEIGHT = re.compile(r"\+?((?:\d{1,20}(?:[.,]\d{0,30})?|[.,]\d{1,30})(?:e[-+]?\d{1,2})?) ?(%?)", re.I | re.A)
_COMMENTS = {
    "axes": "The columns of the table.",
    "ops": "The rows. Each list holds what is implemented; `unsupported` or `supported: false` narrows it.",
    "notes": "The footnotes. To make one decide cells, give it `unsupported`, `only` or `needs`.",
    "page": "The layout of the page. A table shows weights once it has a `weight_heading`.",
}


@dataclass(slots=True)
class _DraftOp:
    name: str
    line: int
    label: str = ""
    family: str = ""
    weight: str = ""  # a JSON number
    notes: list[str] = field(default_factory=list)
    details: dict[str, str] = field(default_factory=dict)
    marks: dict[Column, Reading] = field(default_factory=dict)  # for each column of its tables
    cells: dict[frozenset[Column], str] = field(default_factory=dict)  # marks, if the file lists cells


@dataclass(slots=True)
class RootDraft:
    file: str
    reader: CellReader
    labels: Mapping[str, Mapping[str, str]]  # by axis and value
    footnotes: Mapping[str, str]
    declared_axes: Collection[str]  # named by the user or by another matrix, and so safe to multiply
    warnings: list[Fault]
    ops: dict[str, _DraftOp] = field(default_factory=dict)

    def add_table(self, table: SupportTable, table_name: str) -> None:
        """Fill in `table.ops`. A row without a usable name is passed over here, and named by the proof."""
        in_table: set[str] = set()
        for index, row in enumerate(table.rows):
            op = self._read_name(row[table.names], row.line)
            if not 0 < len(op.name) <= _LONGEST_NAME:
                continue
            self._read_columns(op, row, table)
            for _, places, cell in table.listed.get(index, ()):
                op.cells[frozenset(table.columns[at] for at in places)] = self.reader.read(cell).mark
            first = self.ops.get(op.name)
            if first and op.name not in in_table and self._can_merge(first, op):
                first.marks, first.details = first.marks | op.marks, first.details | op.details
                first.notes = list(dict.fromkeys(first.notes + op.notes))
                first.family, first.weight = first.family or op.family, first.weight or op.weight
            else:
                if first:  # the page still shows the name as it was
                    prefix = op.family * (op.family != first.family) if op.name in in_table else table_name
                    op.label = op.label or as_cell(op.name)
                    op.name = unused_name(f"{prefix}/{op.name}" if prefix else op.name, self.ops)
                    message = f"{first.name} is on line {first.line} too, so this row is the op {op.name}"
                    self.warnings.append(Fault(message, Location(self.file, op.line)))
                self.ops[op.name] = op
            table.ops[index] = op.name
            in_table |= {op.name, first.name if first else op.name}
        if not table.ops:
            message = f"no row of this table has a name of up to {_LONGEST_NAME} characters"
            raise InputError(message, Location(self.file, table.header.line))

    def _can_merge(self, first: _DraftOp, second: _DraftOp) -> bool:
        """Rows of two tables make one op if that loses nothing, and makes no cell that neither claims."""
        facts: list[dict[Any, Any]] = [_filled(family=op.family, weight=op.weight) for op in (first, second)]
        facts = [facts[0] | first.details | first.marks, facts[1] | second.details | second.marks]
        if first.cells or second.cells or facts[0] | facts[1] != facts[1] | facts[0]:  # they disagree
            return False
        if not fits_product((axis, reading) for (axis, _), reading in (first.marks | second.marks).items()):
            return False
        # An op's cells are the product of its values, so the rows may differ on one axis alone.
        old, new = ({axis for axis, _ in op.marks} for op in (first, second))
        differing = {axis for axis, _ in first.marks.keys() ^ second.marks.keys()}
        adds_up = len(differing) == 1 and differing.isdisjoint(dict(first.marks.keys() & second.marks.keys()))
        return (old == new and adds_up) or (old | new).issubset(self.declared_axes)

    def _read_name(self, cell: str, line: int) -> _DraftOp:
        """The first line is the name and its citations. Others are `key: text`, or part of the label."""
        name, *more_lines = (part.strip() for part in re.split(r"(?i)<br ?/?>", cell))
        op, dangling = _DraftOp("", line), ""
        if (tail := _CITATIONS.search(name)) and tail.start():
            cited = list(dict.fromkeys(CITATION.findall(tail[0])))
            if all(note in self.footnotes or note.isdecimal() for note in cited):  # not `Tile[float]`
                name = name[: tail.start()].rstrip()
                op.notes = [note for note in cited if note in self.footnotes]
                dangling = "".join(f"[{note}]" for note in cited if note not in self.footnotes)
        if dangling:
            message = f"the page has no footnote {dangling}; the citation stays in the label"
            self.warnings.append(Fault(message, Location(self.file, line)))
        # A raised footnote sign stays in the label, but is no part of the name.
        op.name = to_text(re.sub(r"<sup>.{0,200}?</sup>", "", name)) or to_text(name)
        label = [f"{name} {dangling}".strip()]
        for part in filter(None, more_lines):
            detail = re.fullmatch(r"([^:]{1,40}): (.+)", to_text(part))
            if detail and detail[1] not in op.details and not re.search(r"(?<!\\)\]\(", part):
                op.details[detail[1]] = detail[2]
            else:
                label.append(part)
        if label != [as_cell(op.name)]:
            op.label = "<br>".join(label)
        return op

    def _read_columns(self, op: _DraftOp, row: GridRow, table: SupportTable) -> None:
        op.marks = {column: self.reader.read(row[at]) for at, column in table.columns.items()}
        for at in table.details:
            if text := to_text(row[at]):
                op.details[table.detail_key(at)] = text
        if table.family is not None:
            op.family = to_text(row[table.family])
        # A row without marks, such as a total, has nothing to sample. `1,000` could be one or a thousand.
        if table.weight is not None and any(self.reader.is_mark(row[at]) for at in table.columns):
            match = _WEIGHT.fullmatch(unicodedata.normalize("NFKC", to_text(row[table.weight])))
            if match and not re.fullmatch(r"[1-9]\d{0,2},\d{3}", match[1]):
                op.weight = format(Decimal(match[1].replace(",", ".")).scaleb(-2 if match[2] else 0), "f")

    def files(self, tables: Mapping[str, SupportTable], template: str) -> dict[str, str]:
        axes: dict[str, Any] = {}
        device = next((name for name in ("gfx", "arch", "gpu", "device") if name in self.labels), None)
        for axis, labels in self.labels.items():
            values = {value: {"label": label} if label != value else {} for value, label in labels.items()}
            axes[axis] = _filled(device=axis == device, values=values if any(values.values()) else [*values])
        states = self._states(template)
        ops = {op.name: _op_entry(op, list(axes), states) for op in self.ops.values()}
        layouts = {name: self._layout(table) for name, table in tables.items()}
        bodies = {
            "axes": _yaml("axes", axes, 3, "\n") + (_yaml("states", states, 1) if states else ""),
            "ops": _yaml("ops", ops, 2, "\n"),
            "notes": _yaml("notes", {name: self._note(name) for name in self.footnotes}, 2),
            "page": _yaml("page", {"output": OUTPUT, "template": TEMPLATE, "tables": layouts}, 5),
        }
        files = {TEMPLATE: template}
        for name, body in bodies.items():
            head = f"# yaml-language-server: $schema=schema.json\n# {_COMMENTS[name]}\nformat: {FORMAT}\n"
            files[f"matrix/{name}.yaml"] = head + body
        # Line by line, as `json.dumps` would respell the numbers.
        weighted = [op for op in self.ops.values() if op.weight]
        lines = ",\n".join(f"    {json.dumps(op.name, ensure_ascii=False)}: {op.weight}" for op in weighted)
        if weighted:
            files[WEIGHTS_FILE] = f'{{\n  "version": "1.0",\n  "weights": {{\n{lines}\n  }}\n}}\n'
        return files

    def _states(self, prose: str) -> dict[str, dict[str, Any]]:
        """The further marks, from best to worst."""
        readings: dict[str, Reading] = {}
        for op in self.ops.values():
            readings |= {reading.mark: reading for reading in op.marks.values() if reading.state}
        states: dict[str, dict[str, Any]] = {}
        for mark, reading in sorted(readings.items(), key=lambda item: item[1].rank):
            # A legend has a line such as `- 🟡 = Partial` or `| 🟡 | Partial |`.
            legend = re.search(rf"(?m)^[-*+| ]*{re.escape(mark)}\ufe0f?[ =:|–—-]+(\**[^\W_][^|\n]*)", prose)
            meaning = to_text(legend[1]) if legend else reading.state.replace("_", " ").capitalize()
            entry = {"mark": mark, "meaning": meaning, "supported": reading.state == PARTIAL}
            states[unused_name(reading.state, states)] = entry
        return states

    def _note(self, name: str) -> dict[str, str]:
        """Plain `text` if the page would show it as it was, after the ops that cite it. Else `markdown`."""
        citing = ", ".join(escape(op.name) for op in self.ops.values() if name in op.notes)
        rest = self.footnotes[name].removeprefix(f"**{citing}:** ")
        is_plain = (rest != self.footnotes[name] or not citing) and escape(to_text(rest)) == rest
        return {"text": to_text(rest)} if is_plain else {"markdown": self.footnotes[name]}

    def _layout(self, table: SupportTable) -> dict[str, Any]:
        """The entry under `page.tables` that makes a table look as it did."""
        spellings = _spellings(table, self.reader)
        headings: dict[str, dict[str, str]] = {}
        remarks: dict[str, dict[str, dict[str, str]]] = {}
        for column, (axis, value) in table.columns.items():
            heading = "<br>".join(filter(None, [table.groups.get(column), table.header[column]]))
            if heading != as_cell(to_text(heading)):
                headings.setdefault(axis, {})[value] = heading
            for index, op in table.ops.items():
                cell = table.rows[index][column]
                reading = self.reader.read(cell)
                # The words round a mark stay, and the mark itself follows the matrix from now on.
                if cell in (as_cell(reading.spelling), reading.spelling, spellings.get(reading.mark)):
                    continue
                if reading.mark and (spelling := as_cell(reading.spelling)):
                    cell = cell if spelling in cell else as_cell(to_text(cell))  # as for `&#9989;`
                    cell = cell.replace(spelling, MARK_PLACE, 1 if reading.is_word else -1)
                remarks.setdefault(op, {}).setdefault(axis, {})[value] = re.sub(r"\[\^(?=\d)", "[", cell)
        titles = {"family_heading": table.family, "op_heading": table.names, "weight_heading": table.weight}
        axes, ops = list(dict(table.columns.values())), list(table.ops.values())
        return {key: table.heading(column) for key, column in titles.items() if column is not None} | _filled(
            axes=axes != list(self.labels) and axes,  # left out if whole, so that later additions show up
            ops=ops != list(self.ops) and ops,
            detail_columns=list(map(table.detail_key, table.details)),
            marks={mark: text for mark, text in spellings.items() if text != as_cell(mark)},
            headings=headings,
            remarks=remarks,
        )


def _op_entry(op: _DraftOp, axes: Sequence[str], states: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    entry, details = _filled(label=op.label, family=op.family), dict(op.details)
    for key in ("engine", "example"):  # the page shows these first, so one that stood later stays a detail
        if next(iter(details), None) == key:
            entry[key] = details.pop(key)
    values: dict[str, list[str]] = {}
    chosen: dict[tuple[str, str], list[str]] = defaultdict(list)  # values, by mark and axis
    for (axis, value), reading in op.marks.items():
        if reading.mark:
            values.setdefault(axis, []).append(value)
            chosen[reading.mark, axis].append(value)
    selectors = defaultdict(list)  # by mark
    if op.cells:  # the file lists each cell, and one that it leaves out is not claimed
        for combination in itertools.product(*values.values()):
            cell = dict(zip(values, combination, strict=True))
            selectors[op.cells.get(frozenset(cell.items())) or IMPLEMENTED].append(cell)
    else:
        for (mark, axis), names in chosen.items():
            selectors[mark].append({axis: _one_or_more(names)})
    entry |= _filled(details=details) | (values or {axes[0]: []})  # an op with no axis would have one cell
    if values and list(selectors) == [IMPLEMENTED]:
        return entry | {"supported": False} | _filled(notes=op.notes)
    # A cell is in the first state that matches, which must be its worst.
    further = {name: _one_or_more(selectors[states[name]["mark"]]) for name in reversed(list(states))}
    unsupported = _one_or_more(selectors[IMPLEMENTED]) if values else None
    return entry | _filled(unsupported=unsupported, states=_filled(**further), notes=op.notes)


def _spellings(table: SupportTable, reader: CellReader) -> dict[str, str]:
    """How the table writes each mark: with the word that always goes with it, or in its commonest form."""
    cells_by_mark = defaultdict(list)
    for row, at in itertools.product(table.rows, table.marks):
        if (reading := reader.read(row[at])).mark:
            cells_by_mark[reading.mark].append((row[at], reading))
    spellings = {}
    for mark, cells in cells_by_mark.items():
        counts = Counter(reading for _, reading in cells)
        commonest = max(counts, key=lambda reading: (not reading.is_word, counts[reading]))  # symbols first
        text = cells[0][0]
        is_wording = text.partition(" ")[2].isalpha() and all(cell == text for cell, _ in cells)
        spellings[mark] = text if is_wording and commonest is not MIXED else as_cell(commonest.spelling)
    return spellings


def unused_name(name: str, taken: Collection[str]) -> str:
    numbered = (f"{name}_{number}" for number in itertools.count(2 if len(taken) < 1000 else len(taken)))
    return next(choice for choice in itertools.chain([name], numbered) if choice not in taken)


def _one_or_more(items: list[Any]) -> Any:
    return items[0] if len(items) == 1 else items


def _filled(**entry: Any) -> dict[str, Any]:
    return {key: value for key, value in entry.items() if value}


class _Dumper(yaml.SafeDumper):
    """The loader applies none of YAML's typing, so `942` and `no` need no quotes."""

    yaml_implicit_resolvers = {}  # noqa: RUF012


_Dumper.add_implicit_resolver("tag:yaml.org,2002:null", re.compile("^(<<)?$"), ["", "<"])  # these two do
_Dumper.add_representer(bool, lambda dumper, flag: dumper.represent_str(str(flag).lower()))


def _yaml(title: str, entries: Mapping[str, Any], block_levels: int, gap: str = "") -> str:
    """Mappings take a line for each key down to `block_levels`; deeper ones, and lists, stay on one line."""
    texts = []
    for name, entry in entries.items():
        node = _Dumper(None, sort_keys=False).represent_data({name: entry})  # type: ignore[arg-type]
        _set_style(node, block_levels)
        texts.append(yaml.serialize(node, Dumper=_Dumper, allow_unicode=True, width=math.inf))
    return f"\n{title}:\n{textwrap.indent(gap.join(texts), '  ')}"


def _set_style(node: yaml.Node, block_levels: int) -> None:
    if isinstance(node, yaml.CollectionNode):
        node.flow_style = block_levels <= 0 or isinstance(node, yaml.SequenceNode)
        for _, value in [] if node.flow_style else node.value:
            _set_style(value, block_levels - 1)
