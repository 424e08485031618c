"""One run tests one state of the code, and says which."""

import shutil

import pytest

from ck_matrix import InputError, Project, Results, RunOptions
from tests.helpers import commit_all, edit, git
from tests.run.roots import cut_journal, run_all, script_root
from tests.standin.fixtures import ck  # noqa: F401


@pytest.fixture
def committed(root):
    commit_all(script_root(root, '. ./settings.sh; exit "${STATUS:-0}"', targets=2))
    (root / "settings.sh").write_text("\n")
    (root / ".gitignore").write_text("/reports/\n")
    commit_all(root)
    return root


def head(root):
    return git(root, "rev-parse", "HEAD").strip()


def test_a_clean_commit_is_recorded_and_named(committed, night):
    results = run_all(committed)
    assert results.commit == head(committed)
    assert not results.uncommitted
    assert f"Commit {head(committed)}." in (night / "summary.md").read_text()


@pytest.mark.parametrize("name", ["settings.sh", "new.h"])
def test_uncommitted_changes_are_recorded_and_named(committed, night, name):
    (committed / name).write_text("# tuned\n")
    assert run_all(committed).uncommitted
    assert f"with uncommitted changes: {name}." in (night / "summary.md").read_text()


def test_a_runs_own_folder_is_no_change_to_the_code(committed):
    assert not run_all(committed, committed / "night").uncommitted
    assert not run_all(committed, committed / "night").uncommitted  # which sets the first aside
    assert run_all(committed, committed / "night", resume=True).ok


def test_an_edit_during_the_run_is_not_passed_off_as_the_commit(root):
    commit_all(script_root(root, "echo '# tuned' >> k.sh; exit 0"))
    assert run_all(root).uncommitted


def test_the_compiler_and_rocm_versions_are_recorded(root, tmp_path, monkeypatch):
    (tmp_path / "rocm" / ".info").mkdir(parents=True)
    (tmp_path / "rocm" / ".info" / "version").write_text("7.1.0\n")
    monkeypatch.setenv("ROCM_PATH", str(tmp_path / "rocm"))
    script_root(root, build=["./hipcc"])
    (root / "hipcc").write_text("#!/bin/sh\necho HIP version 7.1\n")
    (root / "hipcc").chmod(0o755)
    assert run_all(root).code.tools == {"ROCm": "7.1.0", "hipcc": "HIP version 7.1"}


@pytest.mark.parametrize("how", ["resume", "rerun_failed"])
def test_a_finished_run_does_not_go_on_at_another_commit(committed, night, how):
    run_all(committed)
    (committed / "settings.sh").write_text("STATUS=1\n")
    commit_all(committed)
    before = (night / "results.json").read_bytes()
    with pytest.raises(InputError, match="this run began on commit"):
        run_all(committed, **{how: True})
    assert (night / "results.json").read_bytes() == before


def test_nor_after_a_second_uncommitted_edit_unless_that_is_undone(committed):
    (committed / "settings.sh").write_text("STATUS=0\n")
    run_all(committed)
    (committed / "settings.sh").write_text("STATUS=1\n")
    with pytest.raises(InputError, match=r"the files differ: settings\.sh"):
        run_all(committed, resume=True)
    (committed / "settings.sh").write_text("STATUS=0\n")
    assert run_all(committed, resume=True).ok


def test_nor_with_another_value_of_a_variable_which_is_not_stored(committed, night, monkeypatch):
    monkeypatch.setenv("STATUS", "000000000000")
    run_all(committed)
    assert "000000000000" not in (night / "journal.jsonl").read_text().partition("\n")[0]
    monkeypatch.setenv("STATUS", "1")
    with pytest.raises(InputError, match="the environment differs: STATUS"):
        run_all(committed, resume=True)


def test_nor_after_a_second_edit_in_a_submodule(committed):
    (committed / "vendor").mkdir()
    (committed / "vendor" / "tile.h").write_text("1\n")
    commit_all(committed / "vendor")
    commit_all(committed)
    (committed / "vendor" / "tile.h").write_text("2\n")
    run_all(committed)
    (committed / "vendor" / "tile.h").write_text("3\n")
    with pytest.raises(InputError, match="the files differ: vendor"):
        run_all(committed, resume=True)


def test_nor_after_a_change_to_a_matrix_that_calls_itself_irrelevant(root):
    run_all(script_root(root, top={"irrelevant": ["*.yaml"]}))
    edit(root / "matrix" / "matrix.yaml", "size: 8", "size: 9")
    with pytest.raises(InputError, match="the files differ"):
        run_all(root, resume=True)


def test_a_new_job_on_another_machine_may_go_on(root, night, tmp_path, monkeypatch):
    script = "echo $SLURM_JOB_ID $BUILD_NUMBER > $1.log; mkdir -p build; echo $$ > build/made.h"
    script_root(root, script, targets=2)
    (root / ".gitignore").write_text("/build/\n/reports/\n")
    commit_all(root)
    run_all(root)
    cut_journal(night, results=1)
    moved = shutil.copytree(root, tmp_path / "moved", symlinks=True)
    (moved / "README.md").write_text("More words.\n")
    for name in ("SLURM_JOB_ID", "BUILD_NUMBER", "UNRELATED"):
        monkeypatch.setenv(name, "2")
    assert run_all(moved, resume=True).counts == {"passed": 2}


def test_daily_starts_anew_where_a_finished_run_tested_other_code(committed, night):
    options = RunOptions(resume=True, jobs=1, record=False)
    first = Project.open(committed).daily(out=night, options=options)
    (committed / "settings.sh").write_text("STATUS=1\n")
    assert Project.open(committed).daily(out=night, options=options).counts == {"wrong": 2}
    assert Results.load(night / "earlier" / "run-1") == first


def test_shards_of_different_uncommitted_code_do_not_merge(committed, tmp_path):
    for index in (1, 2):
        (committed / "settings.sh").write_text(f"# attempt {index}\n")
        run_all(committed, tmp_path / str(index), shard=(index, 2))
    with pytest.raises(InputError, match=r"are not one run: the files differ: settings\.sh"):
        Project.open(committed).merge([tmp_path / "1", tmp_path / "2"], tmp_path / "all")


def test_a_ck_checkout_is_the_code_under_test(ck, tmp_path, night, monkeypatch):  # noqa: F811
    monkeypatch.chdir(tmp_path)
    project, commit = Project.open(), commit_all(ck.checkout)
    where = {"op": "gemm_universal", "gfx": "942", "dtype": "fp16", "layout": "rcr"}
    plan = project.sample("smoke", backend="ck", where=where)
    results = project.run(plan, night, RunOptions({"ck_root": str(ck.checkout)}, record=False))
    assert results.counts == {"passed": 1}
    assert results.commit == commit

    # Options that only say where and how to work may change, even from a flag to a variable.
    assert project.resume(night, RunOptions({"memory_per_build": "1"}, record=False)).ok
    monkeypatch.setenv("CK_ROOT", str(shutil.copytree(ck.checkout, tmp_path / "copy")))
    assert project.run(plan, night, RunOptions(resume=True, record=False)).run_id == results.run_id

    with pytest.raises(InputError, match="the options differ: flags"):
        project.resume(night, RunOptions({"flags": "-DFAULT_WRONG"}))
    ck.plant("gemm_universal", "WRONG")
    with pytest.raises(InputError, match="the files differ: tile_engine/"):
        project.resume(night)
