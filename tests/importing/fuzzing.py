"""Damage pages at random. For a longer run than the suite's: python -m tests.importing.fuzzing SECONDS"""

import random
import sys
import tempfile
import time
from pathlib import Path

from ck_matrix.errors import InputError
from ck_matrix.importing import import_page
from ck_matrix.render.markdown import render_markdown

SEEDS = (
    "# Kernels\n\n- 🟡 Slow\n\n| Kind | Op | fp16 | fp8 | 90a | 942 | Weight |\n|-|-|-|-|-|-|-|\n"
    "| A | one [1]<br>engine: one/ | ✅ | ❌ | ✅ | 🟡 | 0.5 |\n| A | [two](t.md) | ❌ | | [❌](x) | | |\n\n"
    "- [1] **one:** Needs `-DX`.\n\n## Op by host\n\n| Op | big | small |\n|-|-|-|\n| one | ❓ | ✅ |\n",
    "Title\n\nOp\tfp16\tbf16\tgfx942\tOwner\none [1] engine: one/\t✅\t❌\t✅\tAda\ntwo\t❌\t\t❌\n\n• [1] one: Hm.\n",
    ',type,,host,\nop,a,b,c,d,weight\n"one, first",yes,no,yes,partial,25%\ntwo,no,,no,no,\n',
    '"op";"x: a";"x: b";"y: c"\n"\'=1";"✅ Passing";"❓ Untested";"✅ Passing"\n',
    "op,dtype,gfx,works,note\nadd,fp16,942,yes,\nadd,fp8,942,no,slow\nadd,fp8,950,partial,\nmul,fp8,950,yes,\n",
    "<h1>Ops</h1>\n<table><caption>All</caption>\n<tr><th rowspan=2>Op<th colspan=2>Old\n<tr><th>a<th>b\n"
    '<tr><td><a href="x">one</a><td>✅<sup>1</sup><td><span title="t">❌</span>\n</table>\n',
    "Ops\n===\n\n.. list-table:: All\n   :header-rows: 1\n\n   * - Op\n     - a\n   * - :doc:`one <x>` [1]_\n"
    "     - ✅\n\n+----+-----+\n| Op | b   |\n+====+=====+\n| w  | ❌  |\n+----+-----+\n\n.. [1] Slow.\n",
)
PIECES = (
    *"|,;\t\n\r\"'`\\*_[]<>#:-=&{}!?~ ✅❌🟡❓⭐\ufe0f\ufeff\x85\u2028\x1b\x7f²٣",
    *("\n\n", "<br>", "<script>", "[1]", "[^2]: ", "- [3] x\n", "|-|-|\n", "```\n", "<<", "{mark}", "&#0;"),
    *(
        "<!-- ck-matrix: x -->",
        "\n<!-- ck-matrix: begin -->\n",
        "op: ",
        "1e99",
        "942",
        "fp16",
        "yes",
        "sep=;\n",
    ),
)


def mutate(page, rng):
    for _ in range(rng.randint(1, 6)):
        start = rng.randrange(len(page) + 1)
        end = start + rng.choice([0, 0, 1, 3, 12, 60])
        copied = page[rng.randrange(len(page) + 1) :][: rng.choice([5, 40, 200])]
        piece = rng.choice(PIECES)
        page = (
            page[:start] + rng.choice([piece, piece, piece * rng.choice([2, 300]), copied, ""]) + page[end:]
        )
    content = page.encode(rng.choice(["utf-8"] * 18 + ["utf-16", "cp1252"]), errors="replace")
    return content[: rng.randrange(len(content) + 1)] if rng.random() < 0.1 else content


def exercise(path):
    """Whether the page imports. What imports must render; what does not must be named in the error."""
    try:
        matrix = import_page(path).matrix
    except InputError as error:
        faults = error.faults
    else:
        return bool(render_markdown(matrix))
    assert {fault.location.file for fault in faults} == {str(path)}, faults
    return False


if __name__ == "__main__":
    deadline = time.monotonic() + float(sys.argv[1])
    path = Path(tempfile.mkdtemp()) / "page.md"
    print(f"The page being tried is {path}")
    rng = random.Random()
    while time.monotonic() < deadline:
        path.write_bytes(mutate(rng.choice(SEEDS), rng))
        exercise(path)
