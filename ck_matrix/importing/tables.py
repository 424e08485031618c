"""Interpret a grid: find its header, what each column holds, and the axis of each column of marks."""

from __future__ import annotations

import bisect
import itertools
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from ck_matrix.errors import InputError, Location, unknown
from ck_matrix.importing.cells import CellReader, Grid, GridRow, Reading, slug
from ck_matrix.load.axes import RESERVED
from ck_matrix.load.ops import MAX_CELLS
from ck_matrix.model.matrix import Matrix
from ck_matrix.model.page import Column
from ck_matrix.render.inline import to_text
from ck_matrix.render.markdown import PROBLEMS_HEADER

__all__ = ["AxisFinder", "SupportTable", "fits_product", "interpret"]

_WEIGHT = re.compile(r"(?<![a-z])weights?$", re.I)
_FAMILY = re.compile(r"(?<![a-z])(family|group|category|section)$", re.I)
_NAME = re.compile(r"(?<![a-z])(op|operation|operator|kernel|feature|function|name|model)s?$", re.I)
_COMMENT = re.compile(r"(?<![a-z])(note|comment|remark|description|detail)s?$", re.I)
_OP_KEY = re.compile(r"op|name|family|engine|example", re.I)
_LEGEND = re.compile(r"marks?|symbols?|icons?|legend|key", re.I)
_STATED_AXIS = re.compile(r"([^\W\d]\w*)(?:: | ?= ?)(.+)")
_VALUES_OF_AXIS = {
    "dtype": r"(pk_|mx|nv)?(b?fp?|tf|u?int|[iu]|b?float|complex)(1|2|4|6|8|16|32|64|128)([_ -]?[a-z]\w*)?"
    r"|e\dm\d\w*|half|single|double|float|bool",
    "layout": r"[rc]{2,4}|[nt]{2}|g?n[cdhwg]{2,5}",
    "gfx": r"gfx[ _-]?\d[\w-]*|9[0-5][0-9a-c]|1[0-3][0-5][0-3]",
    "arch": r"sm_?\d{2,3}[a-z]?",
}


@dataclass(slots=True)
class SupportTable:
    """A grid of marks. Columns are given by their index."""

    header: GridRow
    rows: list[GridRow]
    marks: list[int]
    has_symbols: bool = False  # or only words, such as yes and no
    names: int = 0
    family: int | None = None
    weight: int | None = None
    details: list[int] = field(default_factory=list)
    groups: dict[int, str] = field(default_factory=dict)  # the text above a column's heading
    # If it was pivoted, by row: each line of the file, with the columns that it names and its mark.
    listed: dict[int, list[tuple[int, tuple[int, ...], str]]] = field(default_factory=dict)
    columns: dict[int, Column] = field(default_factory=dict)  # the axis and value of each column of marks
    ops: dict[int, str] = field(default_factory=dict)  # by row, for the rows that became ops

    def heading(self, column: int) -> str:
        return to_text(self.header[column])

    def detail_key(self, column: int) -> str:
        """Its heading, made unique by its number where that is needed."""
        headings = [self.heading(other) for other in self.details]
        is_unique = self.heading(column) and headings.count(self.heading(column)) == 1
        return self.heading(column) if is_unique else f"{self.heading(column) or 'column'} {column + 1}"


def interpret(grid: Grid, reader: CellReader, name_headings: Sequence[str]) -> SupportTable | None:
    """None for a legend or a table without marks. A table of marks that cannot be read is an `InputError`."""
    rows = [row for row in grid.rows if any(row.cells)]
    first = next((at for at in range(1, len(rows)) if any(map(reader.is_mark, rows[at].cells))), 0)
    # A column holds marks if half of its filled cells are marks.
    filled, marks = [], []
    for column in range(max((len(row.cells) for row in rows[:first]), default=0)):
        filled.append([row[column] for row in rows[first:] if not reader.is_blank(row[column])])
        if filled[column] and 2 * sum(map(reader.is_mark, filled[column])) >= len(filled[column]):
            marks.append(column)
    if not marks or grid.markdown.startswith(PROBLEMS_HEADER[2]):  # that is our own list of known problems
        return None
    table = _below_header(rows, first, marks, grid.is_spreadsheet)
    location = Location(grid.file, table.header.line)
    symbolic = [column for column in marks if any(map(reader.is_symbol, filled[column]))]
    for column in list(marks):
        # A comment may start with a symbol, an op may be called `y`, and text may say `Not supported`.
        heading, is_words = table.heading(column), column not in symbolic
        is_text = is_words and symbolic and not all(map(reader.is_mark, filled[column]))
        if is_text or _COMMENT.search(heading) or ((is_words or not column) and _OP_KEY.fullmatch(heading)):
            marks.remove(column)
        elif not heading or reader.is_symbol(table.header[column]):
            raise InputError(f"column {column + 1} holds marks and has no heading", location)
    table.has_symbols = not set(symbolic).isdisjoint(marks)
    rest = [at for at in range(len(filled)) if at not in marks and (table.heading(at) or filled[at])]
    table.weight = next((at for at in reversed(rest) if _WEIGHT.search(table.heading(at))), None)
    texts = [at for at in rest if at != table.weight and filled[at]]
    if not texts:
        raise InputError("this table of marks has no column of names", location)
    leads = marks and marks[0] < texts[0] and not _NAME.search(table.heading(texts[0]))
    is_each_once = len(marks) == 1 and len(set(filled[marks[0]])) == len(filled[marks[0]])
    if not marks or (is_each_once and (leads or _LEGEND.fullmatch(table.heading(marks[0])))):
        return None  # a legend gives each mark once, and then its meaning

    # Names are sought among the columns that are no family, comment or row number, and before the marks.
    doubts = {}
    for column in texts:
        heading = table.heading(column)
        is_other = bool(_FAMILY.search(heading) or _COMMENT.search(heading))
        is_number = not re.search(r"[^\d.,% ]", to_text("".join(filled[column])))
        doubts[column] = (heading not in name_headings, is_other, is_number, column > marks[0])
    likely = [column for column in texts if doubts[column] == min(doubts.values())]
    # They are the first such column of unique text. If there is none, they are the fullest.
    table.names = max(likely, key=lambda column: len(set(filled[column])))
    has_repeats = len(set(filled[table.names])) < len(filled[table.names])
    if has_repeats:
        table.names = max(likely, key=lambda column: (len(filled[column]), len(set(filled[column]))))
    are_values = table.names != likely[0] and all(map(_axis_by_look, map(to_text, filled[table.names])))
    if len(marks) == 1 and len(likely) > 1 and (has_repeats or are_values):
        if math.prod(len(set(filled[column])) for column in likely) > MAX_CELLS:
            raise InputError(f"its rows multiply out past the limit of {MAX_CELLS:,} cells", location)
        table.details = [column for column in rest if column not in likely]
        return _pivot(table, likely, reader)
    for index, row in enumerate(table.rows):  # a title across the table stays, as an op with no cells
        if row[0] and not any(row.cells[1:]) and not reader.is_mark(row[0]):
            table.rows[index] = GridRow(row.line, ("",) * table.names + (row[0],))

    for column in sorted(set(rest) - {table.names, table.weight}):
        heading = table.heading(column)
        # A family is called so, stands just before the names, or stands just after them and repeats.
        repeats = len(filled[column]) == len(table.rows) >= 2 * len(set(filled[column]))
        is_beside = column == table.names - 1 or (column == table.names + 1 and repeats)
        is_family = _FAMILY.search(heading) or (is_beside and not "".join(filled[column]).isdecimal())
        # An empty column beside the marks is a value too, and so is one among them that looks like it.
        looks_so = _axis_by_look(heading) or any(map(reader.is_mark, filled[column]))
        is_value = marks[0] < column < marks[-1] and looks_so if filled[column] else column < marks[-1] + 2
        if is_family and table.family is None:
            table.family = column
        elif is_value and heading and not _COMMENT.search(heading):
            bisect.insort(marks, column)
        else:
            table.details.append(column)
    return table


def _below_header(rows: list[GridRow], first: int, marks: list[int], is_spreadsheet: bool) -> SupportTable:
    """The header runs down to the row that tells the columns of marks apart, at the latest to row `first`."""
    scores = []
    for index, row in enumerate(rows[: min(first, 10)]):
        paths = {tuple(above[column] for above in rows[: index + 1]) for column in marks}
        scores.append((len(paths), sum(bool(row[column]) for column in marks)))
    last = scores.index(max(scores))
    cells, groups, above = [], {}, [""] * last
    for column in range(max(len(row.cells) for row in rows[:first])):
        # A merged cell leaves its text in the first of its columns.
        above = [rows[index][column] or above[index] * (column in marks[1:]) for index in range(last)]
        *group, heading = list(dict.fromkeys(filter(None, [*above, rows[last][column]]))) or [""]
        if column not in marks:
            heading = " ".join([*group, heading])
        elif is_spreadsheet and group:  # there, a group is an axis
            heading = f"{_axis_name(to_text(group[-1]))}: {heading}"
        else:
            groups[column] = " ".join(group)
        cells.append(heading)
    body = [row for row in rows[last + 1 :] if row.cells != rows[last].cells]
    return SupportTable(GridRow(rows[last].line, tuple(cells)), body, marks, groups=groups)


def _pivot(long: SupportTable, keys: list[int], reader: CellReader) -> SupportTable:
    """From one row for each cell to one row for each op. The other key columns become the axes."""
    names = next((column for column in keys if _NAME.search(long.heading(column))), keys[0])
    axes = {column: _axis_name(long.heading(column)) for column in keys if column != names}
    headings = [long.header[names], *(long.header[column] for column in long.details)]
    wide = SupportTable(long.header, [], [], long.has_symbols, details=list(range(1, len(headings))))
    if long.weight in long.details:
        wide.weight = wide.details.pop(long.details.index(long.weight))
    place: dict[tuple[int, str], int] = {}
    for column, row in itertools.product(axes, long.rows):
        if row[column] and (column, row[column]) not in place:
            place[column, row[column]] = len(headings)
            headings.append(f"{axes[column]}: {row[column]}")
    wide.header, wide.marks = GridRow(long.header.line, tuple(headings)), list(place.values())
    rows_by_name: dict[str, list[GridRow]] = {}
    for row in long.rows:
        rows_by_name.setdefault(row[names], []).append(row)
    for index, (name, rows) in enumerate(rows_by_name.items()):
        cells = [name, *[""] * (len(headings) - 1)]
        for at, column in enumerate(long.details, 1):  # texts that differ between an op's rows are all kept
            cells[at] = "; ".join(dict.fromkeys(row[column] for row in rows if row[column]))
        for row in rows:
            columns = tuple(place[column, row[column]] for column in axes if row[column])
            wide.listed.setdefault(index, []).append((row.line, columns, row[long.marks[0]]))
            for at in columns:  # a value shows the best mark among its cells
                cells[at] = min(cells[at], row[long.marks[0]], key=lambda cell: reader.read(cell).rank)
        wide.rows.append(GridRow(rows[0].line, tuple(cells)))
    return wide


def fits_product(readings: Iterable[tuple[object, Reading]]) -> bool:
    """Whether cells can give a row these marks, listed by axis: each axis must reach the row's best mark."""
    best: dict[object, int] = {}
    for axis, reading in readings:
        if reading.mark:
            best[axis] = min(best.get(axis, reading.rank), reading.rank)
    return len(set(best.values())) <= 1


@dataclass(slots=True)
class AxisFinder:
    """Gives the columns of all a page's tables their axes and values."""

    file: str
    reader: CellReader
    given: Mapping[str, Sequence[str]]  # the user's headings by axis; `FIRST..LAST` is a run of columns
    like: Matrix | None  # a column that this matrix has gets its axis and value
    labels: dict[str, dict[str, str]] = field(default_factory=dict)  # the result, by axis and value
    _found_words: set[str] = field(default_factory=set)

    def place(self, table: SupportTable, title: str) -> None:
        """Fill in `table.columns`. `title` is the heading above the table."""
        labels = {column: table.heading(column) for column in table.marks}
        if len(set(labels.values())) < len(labels):  # only their groups tell the columns apart
            labels = {at: to_text(f"{table.groups.get(at, '')} {table.header[at]}") for at in labels}
        # Later sources of an axis overrule earlier ones: the look, another matrix, the table, the user.
        axes = {}
        stated = all(map(_STATED_AXIS.fullmatch, labels.values()))
        for column, label in labels.items():
            if stated and (match := _STATED_AXIS.fullmatch(label)):
                axes[column], labels[column] = _axis_name(match[1]), match[2]
            elif axis := next(iter(self._known(label)), _axis_by_look(label)):
                axes[column] = axis
        axes |= self._chosen_by_user(labels)
        self._place_the_rest(table, axes, title)
        places: dict[Column, int] = {}
        for column, label in labels.items():
            axis, value = table.columns[column] = (axes[column], self._value(axes[column], label))
            if (earlier := places.setdefault((axis, value), column)) != column:
                message = f"columns {earlier + 1} and {column + 1} are both {label!r}"
                raise InputError(message, Location(self.file, table.header.line))
            self.labels.setdefault(axis, {}).setdefault(value, label)

    def check_given(self) -> None:
        for axis, words in self.given.items():
            if axis in RESERVED or not axis.isidentifier():
                raise InputError(f"{axis!r} cannot be the name of an axis")
            for word in words:
                if word not in self._found_words:
                    headings = itertools.chain(*(labels.values() for labels in self.labels.values()))
                    raise InputError(f"for the axis {axis}: {unknown('column', word, headings)}")

    def _chosen_by_user(self, labels: Mapping[int, str]) -> dict[int, str]:
        places = {label.casefold(): column for column, label in labels.items()}
        chosen = {}
        for axis, words in self.given.items():
            for word in words:
                ends = [word] if word.strip().casefold() in places else word.split("..", 1)
                found = [places.get(end.strip().casefold(), -1) for end in ends]
                if min(found) >= 0:
                    self._found_words.add(word)
                    chosen.update({at: axis for at in labels if min(found) <= at <= max(found)})
        return chosen

    def _place_the_rest(self, table: SupportTable, axes: dict[int, str], title: str) -> None:
        """A run of other columns makes an axis if the marks allow that, and otherwise joins its neighbour."""
        # Tables share this axis, so their columns add up. Axes of their own would be multiplied.
        crossed = re.search(r" (?:x|×|by|per|vs\.?) ([\w ]+)$", title, re.I)
        name = _axis_name(crossed[1]) if crossed else "column"
        for left, column, right in zip(table.marks, table.marks[1:], table.marks[2:], strict=False):
            if left not in axes and right not in axes and not (self.given or self.like):
                axes.pop(column, None)  # a lone `bf16` amid a list of features is one of them
        runs = [list(run) for _, run in itertools.groupby(table.marks, axes.__contains__)]
        for index, run in enumerate(runs):
            if run[0] in axes:
                continue
            neighbours = [axes[other[-1]] for other in runs[max(index - 1, 0) : index]]
            neighbours += [axes[other[0]] for other in runs[index + 1 : index + 2]]
            stands_alone = (len(run) > 1 or bool(self.given)) and neighbours[:1] != neighbours[1:]
            for row in table.rows if neighbours else ():
                stands_alone &= fits_product((at in run, self.reader.read(row[at])) for at in table.marks)
            axes.update(dict.fromkeys(run, neighbours[0] if neighbours and not stands_alone else name))

    def _known(self, label: str) -> dict[str, str]:
        axes = self.like.axes.values() if self.like else ()
        return {axis.name: axis.find(label) for axis in axes if label in axis.names}

    def _value(self, axis: str, label: str) -> str:
        if axis in self._known(label) or _axis_by_look(label) != axis:
            return self._known(label).get(axis, label)
        return re.sub(r"^(gfx[ _-]?)?", "gfx", label.lower()) if axis == "gfx" else label.lower()


def _axis_by_look(label: str) -> str | None:
    return next((axis for axis, look in _VALUES_OF_AXIS.items() if re.fullmatch(look, label, re.I)), None)


def _axis_name(text: str) -> str:
    name = text if text.isidentifier() and text.islower() else slug(text)
    return name if name.isidentifier() and name not in RESERVED else f"column_{name}".rstrip("_")
