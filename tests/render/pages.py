"""Pages as a reader sees them, and made-up results to lay over them."""

from dataclasses import replace
from html.parser import HTMLParser

from markdown_it import MarkdownIt

from ck_matrix.model.results import Result, Results
from ck_matrix.model.targets import Cell, Target
from tests.helpers import write_root

AWKWARD = (
    "a|b",
    "a`b",
    "<script>alert(1)</script>",
    "=1+1",
    '"><img src=x onerror=alert(1)>',
    "{{ 7 * 7 }} {% raw %}",
    "[a](javascript:alert(1)) *b* \\| &amp;",
    "</script><!-- ck-matrix: notes -->",
)


class Seen(HTMLParser):
    """The tags, links and text of some HTML, and the text of each table row."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.rows, self.text, self._in_cell = [], [], [], "", False
        self.feed(html)

    @classmethod
    def markdown(cls, text):
        return cls(MarkdownIt("commonmark").enable("table").render(text))

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.links += [value for name, value in attrs if name in ("href", "src")]
        if tag == "tr":
            self.rows.append([])
        elif tag in ("td", "th"):
            self.rows[-1].append("")
            self._in_cell = True
        elif tag == "br":
            self.handle_data("\n")

    def handle_endtag(self, tag):
        self._in_cell &= tag not in ("td", "th")

    def handle_data(self, data):
        self.text += data
        if self._in_cell:
            self.rows[-1][-1] += data


def awkward_root(root, text):
    """A root that has `text` wherever plain text may stand."""
    return write_root(
        root,
        axes={"kind": {"values": {text: {}, "plain": {}}}},
        ops={text: {"family": text, "engine": text, "kind": [text, "plain"], "notes": [1]}},
        notes={1: {"text": text, "unsupported": {"kind": "plain"}}},
    )


def result(cell, status, number=0, **fields):
    return Result(Target.of("demo", cell, {"n": number}, {}), status, **fields)


def run_of(matrix, results, **fields):
    axes = tuple(matrix.axes)
    run = Results("run", "plan", "demo", "daily", "2026-05-01", "", axes, matrix.device_axis, tuple(results))
    return replace(run, arguments=("ck-matrix", "run"), **fields)


def universal(dtype, gfx, layout="rcr"):
    return Cell.of("gemm_universal", {"dtype": dtype, "layout": layout, "gfx": gfx})
