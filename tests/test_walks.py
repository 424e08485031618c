"""A maintainer's and a reviewer's real work. The walk of the nightly run's owner is in tests/triage."""

import json
import subprocess
import sys

import yaml

from tests.helpers import REPO, add, commit_all, edit, git

WITHOUT_TRITON = "import sys; sys.modules.update(triton=None, ml_dtypes=None, torch=None, distributed=None); from ck_matrix.cli import main; main()"


def table_of(page):
    return [line for line in page.read_text().splitlines() if line.startswith("|")][:38]


def test_a_maintainer_brings_an_old_table_up_to_date_in_yaml_alone(cli, reference, tmp_path):
    root, current = tmp_path / "ck", reference / "ck-matrices" / "current.md"
    assert cli("import", reference / "ck-matrices" / "earlier.md", "--out", root).exit_code == 0
    commit_all(root)
    # The edits are those that this project's own files hold: the rows, four more notes, and the weights.
    (root / "matrix" / "ops.yaml").write_text((REPO / "matrix" / "ops.yaml").read_text())
    notes = yaml.safe_load((REPO / "matrix" / "notes.yaml").read_text())["notes"]
    for number in (2, 4, 5, 7, 8):
        notes[number].pop("text")
    document = yaml.safe_load((root / "matrix" / "notes.yaml").read_text())
    document["notes"] = {int(name): note for name, note in document["notes"].items()}
    for number in (2, 4, 5, 7, 8, 9, 10, 11, 12):
        document["notes"].setdefault(number, {}).update(notes[number])
    (root / "matrix" / "notes.yaml").write_text(yaml.safe_dump(document))
    (root / "sampling").mkdir(exist_ok=True)
    (root / "sampling" / "op_weights.json").write_text((REPO / "sampling" / "op_weights.json").read_text())
    with (root / "matrix" / "page.yaml").open("a") as page:
        page.write("      weight_heading: Op Weight\n")

    assert cli("render", "--check", root=root).exit_code == 1
    assert cli("check", root=root).exit_code == 0
    assert cli("render", root=root).exit_code == 0
    assert table_of(root / "reports" / "operation_support_matrix.md") == table_of(current)
    assert cli("diff", root=root).stdout.startswith("**No coverage lost: 118 cells gained")


def add_a_gpu_and_an_op(root):
    gpu = "      gfx1250: {label: 1250, wave_size: 32, lds_bytes: 327680}\n"
    with (root / "matrix" / "axes.yaml").open("a") as axes:
        axes.write(gpu)
    edit(root / "matrix" / "ops.yaml", "gfx950, gfx1201]", "gfx950, gfx1201, gfx1250]")
    edit(root / "matrix" / "ops.yaml", "notes: [1, 2]", "notes: [1, 2, 13]")
    edit(root / "sampling" / "op_weights.json", '"weights": {', '"weights": {"gemm_small": 0.05,')
    add(
        root,
        """
ops:
  gemm_small: {family: GEMM, dtype: [fp16], layout: [rcr], gfx: [gfx942]}
notes:
  13: {text: bf8 is not validated on gfx1250., unsupported: {dtype: bf8, gfx: gfx1250}}
spaces:
  ck-small: {extends: ck-universal, ops: [gemm_small], params: {tile_m: [64]}}
  triton-small: {extends: triton_batched_gemm, ops: [gemm_small]}
""",
    )


def add_the_gpus_facts(root):
    rules = root / "matrix" / "ck" / "rules.yaml"
    edit(rules, "    gfx950: *cdna_warps", "    gfx950: *cdna_warps\n    gfx1250: [[2, 4, 1], [4, 2, 1]]")
    edit(rules, "    gfx950:\n", "    gfx1250: {2: [[16, 16, 32]], 1: [[16, 16, 64]]}\n    gfx950:\n")
    backend = root / "matrix" / "triton" / "backend.yaml"
    document = yaml.safe_load(backend.read_text())
    gpus = document["backends"]["triton"]["attributes"]["gfx"]
    gpus["gfx1250"] = gpus["gfx1201"]
    backend.write_text(yaml.safe_dump(document))


def test_a_maintainer_adds_a_gpu_and_an_op_and_is_told_what_is_missing(cli, bundled):
    add_a_gpu_and_an_op(bundled)
    result = cli("check", root=bundled)
    assert result.exit_code == 2
    for missing in (
        "tables.warp_shapes has no entry 'gfx1250'",
        "tables.warp_tiles has no entry 'gfx1250'",
        "gfx1250 has no attribute 'fp8'",
    ):
        assert missing in result.stderr
    add_the_gpus_facts(bundled)
    assert cli("check", "--strict", root=bundled).exit_code == 0
    for backend in ("ck", "triton"):
        plan = json.loads(cli("sample", "--backend", backend, "--budget", "64", root=bundled).stdout)
        assert sum(target["gfx"] == "gfx1250" for target in plan["targets"]) == 64
        assert any(target["op"] == "gemm_small" for target in plan["targets"])
    result = cli("daily", "--op", "gemm_small", "--budget", "1", root=bundled)
    assert result.stdout.endswith("1 target: 1 passed.\n")
    assert "| 1201 | 1250 |" in (bundled / "reports" / "operation_support_matrix.md").read_text()


def test_a_reviewer_without_triton_reads_the_change_and_asks_why_a_cell_is_off(bundled):
    def ask(*words):
        return subprocess.run(
            [sys.executable, "-c", WITHOUT_TRITON, *words], cwd=bundled, capture_output=True, text=True
        )

    commit_all(bundled)
    git(bundled, "checkout", "-qb", "gfx1250")
    add_a_gpu_and_an_op(bundled)
    add_the_gpus_facts(bundled)
    commit_all(bundled)
    diff = ask("diff")
    assert diff.returncode == 0
    assert diff.stdout.startswith("**No coverage lost: 13 cells gained, 1 op added")
    assert "- gemm_universal: {fp16, fp8, bf16} × all layouts × gfx1250 (12 cells)" in diff.stdout
    why = ask("explain", "gemm_universal", "--dtype", "bf8", "--gfx", "1250").stdout
    assert "note 13 (matrix/extra.yaml:6): bf8 is not validated on gfx1250." in why
    run = ask("daily", "--budget", "1")
    assert run.returncode == 2
    assert 'pip install ".[kernels]"' in run.stderr
