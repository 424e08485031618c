"""`probe` checks claims both ways. Each proposal is applied, to see that it says what was found."""

import json

import yaml

from ck_matrix import Project
from tests import helpers
from tests.helpers import add, edit
from tests.suites.running import plant


def cells_of(root):
    return {str(cell) for cell in Project.open(root).cells()}


def gained_by_applying(cli, root, *words):
    before, file = cells_of(root), root / "matrix" / "matrix.yaml"
    text = file.read_text()
    proposal = yaml.safe_load(cli("probe", "--format", "yaml", *words, root=root).stdout)
    assert file.read_text() == text
    assert not (root / "reports" / "history.sqlite").exists()

    def merge(document, keys):
        for key, value in keys.items():
            key = int(key) if key.isdigit() and int(key) in document else key
            if isinstance(value, dict) and isinstance(document.get(key), dict):
                merge(document[key], value)
            else:
                document[key] = value
        return document

    file.write_text(yaml.safe_dump(merge(yaml.safe_load(text), proposal), sort_keys=False))
    assert before <= cells_of(root)
    return cells_of(root) - before


def test_only_the_cells_that_work_are_freed_from_a_note(cli, tiny):
    helpers.plant(tiny, "run", "case $id in *backward:half*) echo mismatch; exit;; esac")
    assert gained_by_applying(cli, tiny, "--op", "sum") == {"sum forward half"}


def test_blank_cells_are_tried_when_asked(cli, tiny):
    helpers.plant(tiny, "build", "case $id in *backward:double*|*half*) exit 1;; esac")
    assert gained_by_applying(cli, tiny, "--op", "scan") == set()
    assert gained_by_applying(cli, tiny, "--op", "scan", "--blank") == {"scan backward single"}


def test_a_new_gpu_is_switched_on_only_where_it_passed_itself(cli, tiny):
    values = "values: {forward: {}, backward: {}, next: {like: forward}}\n    device: true"
    edit(tiny / "matrix" / "matrix.yaml", "values: [forward, backward]", values)
    helpers.plant(tiny, "run", "case $id in *scan:*:double*|*sum*) echo mismatch; exit;; esac")
    words = ["--where", "order=next", "--op", "sum,scan"]
    assert gained_by_applying(cli, tiny, *words) == set()  # the host ran them
    assert gained_by_applying(cli, tiny, *words, "--set", "device=next") == {"scan next single"}


def test_a_claimed_cell_that_fails_is_reported_and_not_proposed_away(cli, tiny):
    helpers.plant(tiny, "run", "echo mismatch; exit")
    result = cli("probe", "--op", "norm", "--format", "json", root=tiny)
    report = json.loads(result.stdout)
    assert (result.exit_code, report["proposal"]) == (1, {})
    assert [(cell["claim"], cell["finding"]) for cell in report["cells"]] == [("supported", "fails")]


def test_a_claim_that_only_skips_is_proposed_away(cli, adopted):
    plant(adopted, "if dtype is float: pytest.skip('needs a newer GPU')")
    result = cli("probe", root=adopted)
    assert (result.exit_code, "needs a newer GPU" in result.stdout) == (1, True)
    add(adopted, cli("probe", "--format", "yaml", root=adopted).stdout)
    assert "scale float" not in cells_of(adopted)
    assert cli("daily", "--tier", "weekly", root=adopted).exit_code == 0


def test_the_cell_that_note_7_keeps_off_can_be_tried(cli, bundled):
    where = ["--op", "gemm_streamk", "--gfx", "gfx950", "--dtype", "fp16", "--layout", "rcr"]
    result = cli("probe", *where, "--per-cell", "1", "--format", "json", root=bundled)
    [cell] = json.loads(result.stdout)["cells"]
    assert (cell["claim"], cell["finding"], cell["tried"]) == ("unsupported", "unproven", 1)
