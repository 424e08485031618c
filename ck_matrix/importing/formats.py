"""Read Markdown, HTML, reStructuredText or CSV into blocks: lines of Markdown prose, and grids."""

from __future__ import annotations

import csv
import html
import io
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any

from markdown_it import MarkdownIt

from ck_matrix.errors import Fault, InputError, Location
from ck_matrix.importing.cells import CellReader, Grid, GridRow, as_cell
from ck_matrix.render.markdown import compact_table

__all__ = ["Block", "read_blocks", "read_markdown"]

MAX_COLUMNS = 500

Block = str | Grid | Fault  # a line of prose, a table, or something that could not be read

_MARKDOWN_RULE = re.compile(r"^(?=.*-)(?=.*\|)[> \t:|-]+$", re.M)
_RST_TABLE = re.compile(r"^ *(\.\. [\w-]*table::|\+[-=]+\+[-=+]+$|=+ +=[= ]*$)", re.M)
_HTML_TABLE = re.compile(r"<table[\s>]", re.I)
# Only these are taken for HTML inside a Markdown cell, so that `Tile<float>` stays a name.
_LAYOUT_TAG = re.compile(r"<(a|center|div|font|img|li|p|small|span|u)[\s>]", re.I)
_CUT_OFF = "look for a blank line above them, or a `|---|` line that does not fit the header"
_NOT_READ = "MyST directives are not read, so import the built HTML page"
_ROW_OF_MARKS = re.compile(r"\| *[✅❌].*\| *[✅❌]|^\s*- +[✅❌]\s*$")
# A browser copies the lines of a cell as one: `name engine: folder/ example: folder/`.
_JOINED_LINE = re.compile(r" (?=(?:engine|example): |\w{1,40}: [^\s/]*/)")
_HTML_OF_RST = {"title": "h2", "paragraph": "p", "emphasis": "em", "literal": "code", "literal_block": "pre"}
_HTML_OF_RST |= {"bullet_list": "ul", "enumerated_list": "ol", "list_item": "li", "term": "p", "line": "p"}
_HTML_OF_RST |= {"table": "table", "row": "tr", "entry": "td", "strong": "b", "superscript": "sup"}


def read_blocks(text: str, file: str, reader: CellReader) -> list[Block]:
    """The suffix decides for HTML and reStructuredText, and otherwise the content does."""
    suffix, start = file.lower().rpartition(".")[2], text.lstrip()[:200].lower()
    is_markdown = bool(_MARKDOWN_RULE.search(text))
    if suffix in ("html", "htm") or re.match(r"(<\?xml[^>]*>\s*)?<(!doctype )?html", start):
        return list(_read_html(text, file))
    if not is_markdown and (kind := re.match(r'(<\?xml|<testsuite)|\{\s*"|\[\s*\{', start)):
        raise InputError(f"is {'XML' if kind[1] else 'JSON'}, not a page with a table", Location(file))
    if suffix == "rst" or (suffix != "md" and not is_markdown and _RST_TABLE.search(text)):
        return list(_read_rst(text, file))
    if is_markdown or (suffix != "csv" and (_HTML_TABLE.search(text) or "-table}" in text)):
        return list(read_markdown(text, file))
    return list(_read_delimited(text, file, reader))


def read_markdown(text: str, file: str) -> Iterator[Block]:
    """The prose keeps its bytes. The parser drops a row's surplus cells, so rows are split here."""
    lines = text.split("\n")
    closing_lines = [index for index, line in enumerate(lines) if "</table" in line.lower()]
    done = 0
    # Indented blocks are not taken for code, because the tabs of a MkDocs page hold their tables so.
    for token in MarkdownIt("commonmark").enable("table").disable(["inline", "code"]).parse(text):
        start, end = token.map or (0, 0)
        if start < done:
            continue
        if token.type == "table_open":
            while end > start + 2 and "|" not in lines[end - 1]:  # prose with no blank line before it
                end -= 1
            rows = [_markdown_row(index + 1, lines[index]) for index in [start, *range(start + 2, end)]]
            blocks: list[Block] = [_grid(file, rows, "\n".join(lines[start:end]))]
        elif token.type == "html_block" and _HTML_TABLE.search(re.sub(r"(?s)<!--.*", "", token.content)):
            # A blank line ends the parser's block but not the table.
            start = next(index for index in range(start, end) if _HTML_TABLE.search(lines[index]))
            closings = [index + 1 for index in closing_lines if index >= start] or [len(lines)]
            end = max(closing for closing in closings if closing <= max(end, closings[0]))
            blocks = list(_read_html(source := "\n".join(lines[start:end]), file, start))
            if len(blocks) == 2 and isinstance(blocks[0], Grid):  # if it holds no marks, it stays as it is
                blocks = [_grid(file, blocks[0].rows, source)]
            blocks = ["", *blocks] if start and lines[start - 1] else blocks  # below `<div>`, say
        else:
            # Marks in a paragraph or a directive were meant as a table.
            if token.type == "inline" or token.info.startswith("{"):
                stray = [index for index in range(start, end) if _ROW_OF_MARKS.search(lines[index])]
                cause = _CUT_OFF if token.type == "inline" else _NOT_READ
                for index in stray[:1]:
                    yield Fault(f"these marks are in no table; {cause}", Location(file, index + 1))
            continue
        yield from [*lines[done:start], *blocks]
        done = end
    yield from lines[done:]


def _grid(file: str, rows: list[GridRow], markdown: str = "", is_spreadsheet: bool = False) -> Grid:
    width = max((len(row.cells) for row in rows), default=0)
    if width > MAX_COLUMNS:
        raise InputError(f"past the limit of {MAX_COLUMNS} columns", Location(file, rows[0].line))
    if rows and not markdown:
        header, *body = ([row[column].replace("|", "\\|") for column in range(width)] for row in rows)
        markdown = compact_table(header, body)
    return Grid(file, rows, markdown, is_spreadsheet)


def _markdown_row(number: int, line: str) -> GridRow:
    cells = []
    for cell in re.split(r"(?<!\\)\|", line.lstrip("> \t").strip().removeprefix("|")):
        cell = cell.replace("\\|", "|").strip()
        if _LAYOUT_TAG.search(re.sub(r"`[^`]*`|\\<", "", cell)):
            cell = _one_line(_converter(is_markdown=True).convert(cell))
        cells.append(cell)
    return GridRow(number, tuple(cells if cells[-1] else cells[:-1]))


def _converter(is_markdown: bool = False) -> Any:
    """From HTML to Markdown. With `is_markdown`, the text between the tags is Markdown already."""
    from markdownify import MarkdownConverter

    class Converter(MarkdownConverter):
        def escape(self, text: str, parent_tags: Any) -> str:
            return text if is_markdown else re.sub(r"\S(.*\S)?", lambda line: as_cell(line[0]), text)

        def convert_span(self, tag: Any, text: str, parent_tags: Any) -> str:
            # `abbr` is the one tag with a tooltip that the page keeps.
            return f'<abbr title="{html.escape(tag["title"])}">{text}</abbr>' if tag.get("title") else text

        convert_abbr = convert_span

    return Converter(heading_style="atx", bullets="-", sup_symbol="<sup>", sub_symbol="<sub>")


def _one_line(markdown: str) -> str:
    """Paragraphs, list items and hard breaks become `<br>`. Other line ends are spaces."""
    return " ".join(re.sub(r"\n\s*\n|  \n|\n(?=- )", "<br>", markdown.strip()).split())


def _read_html(text: str, file: str, lines_above: int = 0) -> Iterator[Block]:
    from bs4 import BeautifulSoup

    # The comment keeps the library from warning that the text looks like XML or a file name.
    soup, converter = BeautifulSoup(f"<!---->{text}", "html5lib"), _converter()
    for tag in soup.select("head, nav, script, style, template, a.headerlink"):
        tag.extract()
    grids: list[tuple[Block, str]] = []  # each with a blank line after it
    for table in soup.select("table"):
        tags = table.select(":scope > * > tr")
        is_layout = len(tags) < 3 and table.find("table")
        if not is_layout and soup in table.parents:  # or it was in a cell of a table that is gone
            grids.append((_grid(file, _html_rows(tags, converter, lines_above)), ""))
            table.replace_with(*table.select("caption"), "\0")  # the input has no NUL, so it marks the place
    for tag in soup.select("table, tr, td, th, caption"):
        tag.name = "h2" if tag.name == "caption" else "div"
    for index, prose in enumerate(converter.convert_soup(soup).split("\0")):
        if prose.strip():
            yield from [*prose.strip().split("\n"), ""]
        yield from grids[index] if index < len(grids) else ()


def _html_rows(tags: Sequence[Any], converter: Any, lines_above: int) -> list[GridRow]:
    """A cell that spans rows or columns is repeated in each, unless it is a title across the table."""
    rows: list[dict[int, str]] = [{} for _ in tags]
    lines = [int(tag.get("data-line") or tag.sourceline or 0) + lines_above for tag in tags]
    for index, tag in enumerate(tags):
        cells = tag.find_all(["td", "th"], recursive=False)
        column = 0
        for cell in cells:
            while column in rows[index]:  # a cell from above reaches down here
                column += 1
            height, width = (re.match(r"[1-9]\d{0,2}", cell.get(key, "")) for key in ("rowspan", "colspan"))
            end = column + (int(width[0]) if width and (cells[1:] or column) else 1)
            cell.name = "div"  # as a `td`, its lines would be run together
            markdown = _one_line(converter.convert_soup(cell))
            for row in rows[index : index + (int(height[0]) if height else 1)]:
                row.update(dict.fromkeys(range(column, min(end, MAX_COLUMNS + 1)), markdown))
    filled = [(line, row) for line, row in zip(lines, rows, strict=True) if row]
    return [GridRow(line, tuple(row.get(at, "") for at in range(max(row) + 1))) for line, row in filled]


def _read_rst(text: str, file: str) -> Iterator[Block]:
    """docutils parses it, with no access to files or URLs, and its tree is read as HTML."""
    from docutils.core import publish_doctree
    from docutils.parsers.rst.languages.en import directives

    lines = text.split("\n")
    for index, line in enumerate(lines):
        # docutils drops what a Sphinx directive such as `tab-item` holds. Under a plain title it is kept.
        if (match := re.fullmatch(r"( *)\.\. +([\w:-]+)::(.*)", line)) and match[2] not in directives:
            lines[index] = f"{match[1]}**{match[3].strip()}**" if match[3].strip() else ""
            if re.search("table|template", match[2]):
                message = f"the directive {match[2]} needs Sphinx, so import the built HTML page"
                yield Fault(message, Location(file, index + 1))
    settings = {"file_insertion_enabled": False, "raw_enabled": False, "_disable_config": True}
    quiet = {"report_level": 5, "halt_level": 5, "syntax_highlight": "none", "doctitle_xform": False}
    tree = publish_doctree("\n".join(lines), settings_overrides=settings | quiet)
    for problem in tree.parse_messages:
        source = problem[-1].astext()  # a problem quotes the block that was left out
        if _RST_TABLE.match(source) or re.match(r"\.\. +(include|raw)::", source.lstrip()):
            cause = " ".join(problem[0].astext().split())
            yield Fault(f"this block is not read: {cause}", Location(file, problem.get("line") or 0))
    yield from _read_html(_rst_as_html(tree), file)


def _rst_as_html(node: Any) -> str:
    kind = node.tagname
    if kind == "#text":
        return html.escape(node.astext())
    if kind == "problematic":  # a Sphinx role, as in :doc:`title <target>`, shows its title
        return html.escape(re.sub(r"(?s)^:[\w:-]+:`[~!]?(.*?)( ?<[^<>]*>)?`$", r"\1", node.astext()))
    if kind in ("comment", "field_list", "substitution_definition", "target"):
        return ""
    # Of a block that docutils refused, the source stays and the complaint does not.
    inner = "".join(map(_rst_as_html, node.children[1:] if kind == "system_message" else node.children))
    if kind in ("footnote_reference", "label"):
        return f" [{inner}] "
    if kind == "footnote":
        return f"<p>{' '.join(re.sub('</?p( [^>]*)?>', ' ', inner).split())}</p>"
    if kind == "table" and node[0].tagname == "title":
        inner = re.sub(r"(?s)<h2[^>]*>(.*?)</h2>", r"<caption>\1</caption>", inner, count=1)
    attributes = {"href": node.get("refuri", ""), "alt": node.get("alt", ""), "src": node.get("uri", "")}
    attributes |= {"rowspan": node.get("morerows", 0) + 1, "colspan": node.get("morecols", 0) + 1}
    if kind == "row":
        attributes["data-line"] = next((part.line for part in node.findall() if part.line), 0)
    tag = {"reference": "a", "image": "img"}.get(kind) or _HTML_OF_RST.get(kind)
    written = " ".join(f'{key}="{html.escape(str(text))}"' for key, text in attributes.items())
    return f"<{tag} {written}>{inner}</{tag}>" if tag else inner


def _read_delimited(text: str, file: str, reader: CellReader) -> Iterator[Block]:
    """A table is a run of rows. After a gap it goes on only with a row of marks, or with its header again."""
    runs: list[list[GridRow]] = []  # each is a table, or one row that is a line of prose
    gap: list[GridRow] = []  # the rows with one cell or none, since the last fuller one
    for row in _records(text, file, reader):
        if len(_texts(row)) < 2:
            gap.append(row)
            continue
        run = runs[-1] if runs else []
        is_header_again = run and row.cells == run[0].cells and not any(map(_texts, gap))
        is_below_title = len(run) == 1 and run[0][0] and 2 * len(_texts(run[0])) < len(_texts(row))
        if run and (is_header_again or any(map(reader.is_mark, row.cells)) or not (gap or is_below_title)):
            run += [*gap, row]
        else:
            runs += [[line] for line in [*gap, row]]
        gap = []
    runs += [[line] for line in gap]
    for above, run in itertools.pairwise([[], *runs]):
        if len(run) == 1:
            yield re.sub(r"^(?:[•◦▪]|\\[*-]) +", "- ", ", ".join(_texts(run[0])))
            continue
        if any(map(_texts, above)):  # a table needs a blank line above it
            yield ""
        yield _grid(file, run, is_spreadsheet=True)
    yield ""


def _texts(row: GridRow) -> list[str]:
    return list(filter(None, row.cells))


def _records(text: str, file: str, reader: CellReader) -> Iterator[GridRow]:
    def marks_split_off(text: str, delimiter: str) -> int:
        cells = re.findall(f'[{delimiter}][ "]*([^{delimiter}"\n]{{1,40}})', text[:50_000])
        return sum(reader.is_mark(cell) and not re.search("[\t,;|]", cell) for cell in cells)

    delimiter = max("\t,;|", key=lambda choice: (marks_split_off(text, choice), text.count(choice)))
    # A browser does not quote, so between tabs a quotation mark counts only where it encloses a cell.
    quote = '"' if delimiter != "\t" or re.search(r'(?m)(^|\t)"([^"]|""){0,2000}"(\t|$)', text) else None
    source = io.StringIO(re.sub(r"(?i)^sep=.\n", "\n", text))
    records = csv.reader(source, delimiter=delimiter, skipinitialspace=True, quotechar=quote)
    line = 1
    try:
        for fields in records:
            cells = []
            for field in fields:
                if "\n" in field and marks_split_off(field, delimiter) > 1:
                    raise csv.Error("a quotation mark is not closed")
                field = re.sub(r"^'(?='*[=+\-@])", "", field.strip())  # the guard against formulas
                parts = _JOINED_LINE.sub("\n", field).split("\n")
                cells.append("<br>".join(filter(None, map(as_cell, parts))))
            yield GridRow(line, tuple(cells))
            line = records.line_num + 1
    except csv.Error as error:
        raise InputError(f"cannot be read as CSV: {error}", Location(file, line)) from None
