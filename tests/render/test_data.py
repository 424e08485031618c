import csv
import json

import pytest

from ck_matrix import InputError, Project
from tests.helpers import REPO, edit
from tests.render.pages import AWKWARD, awkward_root


def test_csv_has_a_row_for_each_op(cli, tiny):
    rows = list(csv.reader(cli("render", "--format", "csv", root=tiny).stdout.splitlines()))
    assert rows[0][:3] == ["family", "op", "precision: single"]
    assert rows[1] == ["", "sum", "✅", "✅", "❌", "✅", "✅", "0.5", "[1] Half precision overflows."]
    assert len(rows) == 4


def test_csv_shows_partial_support(cli, tiny):
    edit(tiny / "matrix/matrix.yaml", "{precision: half}", "{precision: half, order: backward}")
    rows = list(csv.reader(cli("render", "--format", "csv", root=tiny).stdout.splitlines()))
    assert rows[1][2:7] == ["✅", "✅", "🟡", "✅", "🟡"]


def test_json_holds_every_cell(cli):
    document = json.loads(cli("render", "--format", "json", root=REPO).stdout)
    assert document["format"] == 1
    assert document["device_axis"] == "gfx"
    assert len(document["ops"]) == 36
    assert sum(cell["supported"] for op in document["ops"] for cell in op["cells"]) == 224
    first = document["ops"][0]
    assert first["marks"]["dtype"]["int8"] == "❌"
    assert first["weight"] == 0.0834
    assert first["cells"][-1] == {
        "values": {"dtype": "int8", "layout": "crr", "gfx": "gfx1201"},
        "supported": False,
        "mark": "❌",
        "state": None,
        "causes": ["note 2"],
        "needs": {},
    }


@pytest.mark.parametrize("text", [*AWKWARD, "+1", "-1", "@SUM(A1)", "'=1", "a;=1"])
def test_text_stays_text(tmp_path, text):
    project = Project.open(awkward_root(tmp_path, text))
    guarded = f"'{text}" if text[0] in "=+-@'" else text
    [_, row] = csv.reader(project.render("csv").splitlines())
    assert row == [guarded, guarded, "✅", "❌", "", guarded, f"[1] {text}"]
    document = json.loads(project.render("json"))
    assert document["ops"][0]["op"] == document["notes"]["1"] == text


@pytest.mark.parametrize(("name", "start"), [("a.HTML", "<!doctype"), ("a.csv", '\ufeff"'), ("a.json", "{")])
def test_the_suffix_chooses_the_format_and_each_can_be_checked(cli, tiny, name, start):
    cli("render", "--out", tiny / name, root=tiny)
    assert (tiny / name).read_text().startswith(start)
    assert cli("render", "--check", "--out", tiny / name, root=tiny).exit_code == 0
    edit(tiny / "matrix/matrix.yaml", "overflows", "underflows")
    assert cli("render", "--check", "--out", tiny / name, root=tiny).exit_code == 1


def test_bad_usage(cli, tiny):
    assert "--check needs a file" in cli("render", "--check", "--format", "csv", root=tiny).stderr
    with pytest.raises(InputError, match="unknown format 'htm'; did you mean 'html'"):
        Project.open(tiny).render("htm")
