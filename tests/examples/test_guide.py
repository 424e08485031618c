import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from tests.helpers import REPO, edit, results_of

GUIDE = REPO / "docs" / "own-kernels.md"


@pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")
def test_the_guide_works_as_written(cli, tmp_path, monkeypatch):
    """A `sh` block is run, a `text` block must be in the output, and any other is saved as its prose says."""
    monkeypatch.chdir(tmp_path)
    prose, output, expected = "", "", []
    for token in MarkdownIt().parse(GUIDE.read_text("utf-8")):
        if token.type != "fence":
            prose = token.content or prose
        elif token.info == "sh":
            output += "".join(run(cli, *shlex.split(line)) for line in token.content.splitlines())
        elif token.info == "text":
            expected += token.content.splitlines()
        else:
            Path(prose.split("`")[-2]).write_text(token.content)
    assert expected
    assert set(expected) <= set(output.splitlines())
    assert "0 errors, 0 warnings." in output
    assert "Planned 8 of 9 targets" in output
    assert "| axpy [1] | ✅ | ✅ | ❌ |" in Path("reports/operation_support_matrix.md").read_text("utf-8")

    edit(Path("kernels/axpy.c"), "  for (; i < n; i++) y[i] += a * x[i];\n", "")
    assert cli("daily", "--out", "broken").exit_code == 1
    statuses = {(one["params"]["unroll"] > 1, one["status"]) for one in results_of(Path("broken"))}
    assert statuses == {(False, "passed"), (True, "wrong")}


def run(cli, program, *words):
    if program == "cd":
        os.chdir(*words)
        return ""
    if program != "ck-matrix":
        return subprocess.check_output([program, *words], text=True)
    done = cli(*words)
    assert done.exit_code == 0, done.output
    return done.output
