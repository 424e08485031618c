"""Tables that other projects publish."""

import csv
import json
import re

import pytest

from ck_matrix import Project
from ck_matrix.importing import import_page, matrix_of_page
from ck_matrix.render.markdown import render_markdown
from ck_matrix.resolve.cells import supported_cells
from tests.helpers import REPO, edit
from tests.render.pages import Seen


@pytest.mark.parametrize("name", ["current.md", "earlier.md"])
def test_import_then_render_gives_the_same_bytes(cli, reference, tmp_path, name):
    page, root = reference / "ck-matrices" / name, tmp_path / "root"
    done = cli("import", page, "--out", root)
    assert done.exit_code == 0
    assert "warning" not in done.stderr
    cli("render", "--out", tmp_path / "again.md", root=root)
    assert (tmp_path / "again.md").read_bytes() == page.read_bytes()
    assert cli("render", "--check", root=root).exit_code == 0
    assert cli("check", root=root).exit_code == 0
    assert json.loads(cli("cells", "--gfx", "gfx942", "--format", "json", root=root).stdout)


@pytest.mark.parametrize("name", ["ck-matrices/current.md", "brief/operation_support_matrix.txt"])
def test_cks_table_gives_the_bundled_matrix(reference, name):
    def facts(matrix):
        ops = [(op.name, op.family, op.details, op.notes, op.values) for op in matrix.ops.values()]
        weights = {op: weight.text for op, weight in matrix.weights.items()}
        return ops, supported_cells(matrix), weights, list(matrix.notes), matrix.device_axis

    assert facts(matrix_of_page(reference / name)) == facts(Project.open(REPO).matrix)


def test_the_earlier_table_becomes_the_current_one_by_editing_data(cli, reference, tmp_path):
    root, current = tmp_path / "root", reference / "ck-matrices/current.md"
    cli("import", reference / "ck-matrices/earlier.md", "--out", root)
    wanted = import_page(current).files
    for name in ("matrix/ops.yaml", "matrix/notes.yaml", "sampling/op_weights.json"):
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(wanted[name])
    edit(root / "matrix/page.yaml", "      op_heading", "      weight_heading: Op Weight\n      op_heading")
    but_for_one_line_of_prose = re.sub(r"- \*\*Op Weight column.*\n", "", current.read_text())
    assert Project.open(root).render() == but_for_one_line_of_prose


@pytest.mark.parametrize(
    ("name", "states"),
    [
        ("llama-cpp-ops.md", {"🟡": True}),
        ("vllm-compatibility-matrix.md", {"🟠": True, "❔": False}),
        ("tpu-inference-kernels.csv", {"❓": False}),
    ],
)
def test_other_projects_keep_every_mark_and_link(reference, name, states):
    page = reference / "other-matrices" / name
    imported = import_page(page)
    before, after = Seen.markdown(page.read_text()), Seen.markdown(render_markdown(imported.matrix))
    assert after.rows == (before.rows or list(csv.reader(page.read_text().splitlines())))
    assert after.links == before.links
    assert {state.mark: state.supported for state in imported.matrix.states.values()} == states
    assert imported.unplaced == ()
