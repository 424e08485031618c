"""Import a page: read its grids, interpret them, write a root in memory, and prove it against the page."""

from __future__ import annotations

import codecs
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ck_matrix.errors import Fault, InputError, Location
from ck_matrix.files import MemoryTree, decode, read_bytes
from ck_matrix.importing.cells import MIXED, NO_MARK, CellReader, Grid, GridRow, slug
from ck_matrix.importing.draft import CITATION, RootDraft, unused_name
from ck_matrix.importing.formats import Block, read_blocks, read_markdown
from ck_matrix.importing.tables import AxisFinder, SupportTable, interpret
from ck_matrix.load.matrix import load_matrix
from ck_matrix.model.matrix import Matrix
from ck_matrix.render.inline import to_text
from ck_matrix.render.markdown import render_markdown
from ck_matrix.render.markers import marker, quote_markers
from ck_matrix.render.marks import mark_of
from ck_matrix.resolve.cells import standings
from ck_matrix.text import without_colour

__all__ = ["Imported", "import_page", "matrix_of_page"]

MAX_LINES = 20_000
_FOOTNOTE = re.compile(rf" {{0,3}}(?:[-*+] +)?{CITATION.pattern}(?P<colon>:?) +(?P<text>\S.*)")


@dataclass(frozen=True, slots=True)
class Imported:
    files: Mapping[str, str]  # the root's, by name
    matrix: Matrix
    unplaced: tuple[Fault, ...]  # what the page says and the root does not
    warnings: tuple[Fault, ...]  # what was carried over, in a way that may surprise


def matrix_of_page(path: Path, like: Matrix | None = None) -> Matrix:
    """The matrix that a page shows. Nothing is written. Columns that `like` has get its axes and values."""
    return import_page(path, like=like).matrix


def import_page(
    path: Path,
    axes: Mapping[str, Sequence[str]] | None = None,
    meanings: Mapping[str, str] | None = None,
    like: Matrix | None = None,
) -> Imported:
    file, reader, text = str(path), CellReader(meanings or {}), _text_of(path)
    try:
        blocks = read_blocks(text, file, reader)
    except RecursionError:
        raise InputError("its markup is nested too deeply", Location(file)) from None
    report = _Report(file, reader, [block for block in blocks if isinstance(block, Fault)])
    finder = AxisFinder(file, reader, axes or {}, like)
    tables, lines = _take_tables(blocks, _find_tables(blocks, like, report), finder)
    if not tables:
        raise InputError(report.unplaced or [_why_no_table(text, blocks, file)])
    finder.check_given()

    name_cells = " ".join(row[table.names] for table in tables.values() for row in table.rows)
    notes, lines = _take_footnotes(lines, set(CITATION.findall(name_cells)))
    declared_axes = [*finder.given, *(like.axes if like else ())]
    draft = RootDraft(file, reader, finder.labels, notes, declared_axes, report.warnings)
    for name, table in tables.items():
        draft.add_table(table, name)
    files = draft.files(tables, "\n".join(lines))
    matrix = load_matrix(MemoryTree(files, source=file))
    report.prove(tables, matrix)
    for faults in (report.unplaced, report.warnings):
        faults.sort(key=lambda fault: fault.location or Location(file))
    return Imported(files, matrix, tuple(report.unplaced), tuple(report.warnings))


def _text_of(path: Path) -> str:
    content = read_bytes(path)
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):  # a spreadsheet's "Unicode text"
        content = content.decode("utf-16", errors="replace").encode()
    if b"\0" in content:
        raise InputError("not a text file; save the table as CSV in UTF-8", Location(str(path)))
    text = without_colour(decode(content, str(path)))
    if text.count("\n") > MAX_LINES:
        raise InputError(f"past the limit of {MAX_LINES:,} lines", Location(str(path)))
    return text


def _find_tables(blocks: Sequence[Block], like: Matrix | None, report: _Report) -> dict[int, SupportTable]:
    """The tables of marks, by the index of their block."""
    name_headings = [table.op_heading for table in like.page.tables.values()] if like else []
    found = {}
    for index, block in enumerate(blocks):
        try:
            if isinstance(block, Grid) and (table := interpret(block, report.reader, name_headings)):
                found[index] = table
        except InputError as error:  # the page's other tables are still worth having
            report.unplaced += error.faults
    # Beside tables of symbols, one of yes and no is about something else, such as the attributes of GPUs.
    with_symbols = {index: table for index, table in found.items() if table.has_symbols}
    for index in found.keys() - with_symbols.keys() if with_symbols else ():
        message = "this table stays prose, as it has words for marks; --mark yes=supported reads it"
        report.add(found[index].header.line, message, is_lost=False)
    return with_symbols or found


def _take_tables(
    blocks: Sequence[Block], found: Mapping[int, SupportTable], finder: AxisFinder
) -> tuple[dict[str, SupportTable], list[str]]:
    """The tables of marks by name, and the page's lines with a marker in place of each."""
    tables: dict[str, SupportTable] = {}
    lines, title = [], ""
    prose = quote_markers([block if isinstance(block, str) else "" for block in blocks])
    for index, block in enumerate(blocks):
        if index in found:
            name = unused_name(slug(title)[:40] or "table", tables) if len(found) > 1 else "main"
            tables[name] = found[index]
            finder.place(found[index], title)
            lines.append(marker("table", name) if len(found) > 1 else marker("table"))
            if any(blocks[index + 1 : index + 2]):  # or the prose below would become a row
                lines.append("")
        elif isinstance(block, Grid):
            lines.append(block.markdown)
        elif isinstance(block, str):
            lines.append(prose[index])
            if re.fullmatch(r'#{1,6} .*|\*\*[^*]*\*\*|=== ".*"', block):
                title = to_text(block.lstrip("#"))
    return tables, lines


def _take_footnotes(lines: Sequence[str], cited: Collection[str]) -> tuple[dict[str, str], list[str]]:
    """Lines such as `- [1] text` or `[^a]: text` by name, and the others with a marker for the footnotes."""
    notes: dict[str, str] = {}
    kept: list[str] = []
    after_note = -1  # where in `kept` the last footnote stood
    for line in lines:
        match = _FOOTNOTE.fullmatch(line)
        is_link = match and match["colon"] and "[^" not in line[:10] and " " not in match["text"].strip()
        if match and not is_link and match[1] not in notes and (match[1].isdecimal() or match[1] in cited):
            if not notes:
                kept.append(marker("notes"))
            elif not any(kept[after_note:]):  # the blank lines between footnotes go with them
                del kept[after_note:]
            notes[match[1]] = match["text"].strip()
            after_note = len(kept)
        elif after_note == len(kept) and re.match(r" {2,}(?![-*+] |\d+\. )\S", line):
            notes[next(reversed(notes))] += f" {line.strip()}"  # an indented line goes on with it
        else:
            kept.append(line)
    return notes, kept


def _why_no_table(text: str, blocks: Sequence[Block], file: str) -> Fault:
    if re.search(r"[,;\t]\?{1,2}[,;\t ]|âœ…", text):
        message = "its marks were lost when it was saved in another encoding; save the original as UTF-8"
        return Fault(message, Location(file))
    grids = [block for block in blocks if isinstance(block, Grid) and block.rows[1:]]
    if not grids:
        return Fault("holds no table in Markdown, HTML, reStructuredText or CSV", Location(file))
    rows = max(grids, key=lambda grid: len(grid.rows)).rows
    texts = Counter(to_text(cell)[:30] for row in rows[1:] for cell in row.cells[1:] if cell)
    commonest = ", ".join(repr(text) for text, _ in texts.most_common(3)) or "nothing"
    message = f"no table has a column of marks such as ✅ and ❌; this one holds {commonest}"
    return Fault(f"{message}, and --mark can say what such a text means", Location(file, rows[0].line))


@dataclass(slots=True)
class _Report:
    file: str
    reader: CellReader
    unplaced: list[Fault]
    warnings: list[Fault] = field(default_factory=list)

    def add(self, line: int, message: str, is_lost: bool = True) -> None:
        (self.unplaced if is_lost else self.warnings).append(Fault(message, Location(self.file, line)))

    def prove(self, tables: Mapping[str, SupportTable], matrix: Matrix) -> None:
        """Render the tables, read them again, and compare each row with its source."""
        template = "\n\n".join(marker("table", name) for name in tables)
        page = render_markdown(replace(matrix, page=replace(matrix.page, template=template)))
        grids = [block for block in read_markdown(page, self.file) if isinstance(block, Grid)]
        cell_marks = {}
        for standing in standings(matrix):
            cell_marks[standing.cell.op, frozenset(standing.cell.coordinates)] = mark_of(matrix, standing)
        for (name, table), grid in zip(tables.items(), grids, strict=True):
            # Find the source of each column shown. The page has its own order, and shows whole axes.
            source_of = {column: at for at, column in table.columns.items()}
            order: list[int | None] = [table.names] if table.family is None else [table.family, table.names]
            for axis in matrix.page.tables[name].axes:
                order += [source_of.get((axis, value)) for value in matrix.axes[axis].values]
            order += table.details if table.weight is None else [table.weight, *table.details]
            if None in order:
                self.add(table.header.line, "this table now shows other tables' columns too", is_lost=False)
            shown_rows = dict(zip(table.ops, grid.rows[1:], strict=False))
            for index, row in enumerate(table.rows):
                if index not in table.ops:
                    cause = "too long a name" if to_text(row[table.names]) else "no name"
                    self.add(row.line, f"the row has {cause}, so it is left out")
                    continue
                shown = dict(zip(order, shown_rows[index].cells, strict=False))
                for column in range(len(row.cells)):
                    self._compare(table, row, column, shown.get(column))
                # A file that lists cells says more than a table can show, so it is compared with the cells.
                for line, places, cell in table.listed.get(index, ()):
                    mark = cell_marks.get((table.ops[index], frozenset(table.columns[at] for at in places)))
                    if not self.reader.is_blank(cell) and self.reader.read(cell).mark != mark:
                        self.add(line, f"this row says {to_text(cell)!r}, but its cell is {mark or 'blank'}")

    def _compare(self, table: SupportTable, row: GridRow, column: int, shown: str | None) -> None:
        text, reading, is_marks = to_text(row[column]), self.reader.read(row[column]), column in table.columns
        where = f"{text[:60]!r} under {table.heading(column) or 'no heading'}"
        # A mark takes the table's commonest spelling. All other words must still be there.
        words = re.findall(r"\w+", text.replace(reading.spelling, "") if is_marks else text)
        if (is_marks and table.listed) or (not is_marks and self.reader.is_blank(row[column])):
            return
        if shown is None:
            self.add(row.line, f"{where} is left out")
        elif column == table.weight:
            if not shown:
                self.add(row.line, f"{where} is left out; it must be a number, in a row with marks")
        elif is_marks and reading is NO_MARK:
            self.add(row.line, f"{where} is no mark and counts as blank; --mark can say what it means")
        elif is_marks and self.reader.read(shown).mark != reading.mark:
            message = f"{where} became {to_text(shown)!r}, as another axis has no mark so good"
            self.add(row.line, f"{message}; --axis can group the columns otherwise")
        elif not set(re.findall(r"\w+", to_text(shown))).issuperset(words):
            self.add(row.line, f"{where} became {to_text(shown)[:60]!r}")
        elif is_marks and reading is MIXED:
            self.add(row.line, f"{where} holds two different marks, so it is not supported", is_lost=False)
