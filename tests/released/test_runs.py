"""What the first release stored still opens whole, and can be worked on. See runs/README.md."""

import json
import shutil
from pathlib import Path

import pytest

from ck_matrix import InputError, Plan, Project, Results, RunOptions
from tests.helpers import commit_all, edit

STORED = Path(__file__).parent / "runs"
GREEN = ("shard-2", "build-only")
RUNS = (*GREEN, "whole", "shard-1", "merged", "interrupted", "out-of-time")
ON_THE_SMALL_CHIP = RunOptions({"device": "small"}, jobs=1)
ALL_COUNTS = {"passed": 3, "built": 4, "wrong": 1}


@pytest.fixture
def stored(tmp_path):
    folder = Path(shutil.copytree(STORED, tmp_path / "stored"))
    for name in RUNS:
        shutil.copy(folder / "plan.json", folder / name)
    return folder


@pytest.fixture
def project(stored):
    return Project.open(stored / "root")


def test_the_plan_is_written_back_byte_for_byte():
    assert Plan.load(STORED / "plan.json").to_json() == (STORED / "plan.json").read_text()


@pytest.mark.parametrize("name", RUNS)
def test_every_stored_fact_survives_reading_and_writing(name, tmp_path):
    Results.load(STORED / name).save(tmp_path / "results.json")
    old, new = (json.loads((folder / "results.json").read_text()) for folder in (STORED / name, tmp_path))
    for old_record, new_record in zip(old.pop("results"), new["results"], strict=True):
        assert old_record.items() <= new_record.items()
    assert old.items() <= new.items()


@pytest.mark.parametrize("name", RUNS)
def test_a_run_keeps_its_colour(name):
    assert Results.load(STORED / name).ok == (name in GREEN)


def test_the_settings_are_recovered_from_the_command_line():
    settings = Results.load(STORED / "whole").settings
    assert settings.options == {"device": "small"}
    assert settings.run_timeout == 90
    assert not settings.build_only
    assert Results.load(STORED / "build-only").settings.build_only


def test_a_signal_is_told_from_the_time_limit():
    assert Results.load(STORED / "interrupted").interrupted
    assert not Results.load(STORED / "out-of-time").interrupted


@pytest.mark.parametrize(
    ("name", "causes"), [("build-only", {"build-only"}), ("interrupted", {None, "no-device", "stopped"})]
)
def test_it_is_known_why_targets_did_not_run(name, causes):
    assert {result.not_run_cause for result in Results.load(STORED / name).results} == causes


def test_the_plan_runs_as_it_did(project, stored):
    results = project.run(stored / "plan.json", stored / "again", ON_THE_SMALL_CHIP)
    before = Results.load(stored / "whole")
    assert [result.status for result in results.results] == [result.status for result in before.results]


def test_an_unfinished_journal_is_finished_without_repeating_anything(project, stored):
    results = project.resume(stored / "interrupted", ON_THE_SMALL_CHIP)
    assert results.counts == ALL_COUNTS
    assert results.run_id == Results.load(STORED / "interrupted").run_id
    assert set((stored / "ran").read_text().split()) == {"1", "2", "4"}


def test_a_finished_journal_has_every_result(project, stored):
    assert (
        project.resume(stored / "whole", ON_THE_SMALL_CHIP).results == Results.load(STORED / "whole").results
    )
    assert not (stored / "ran").exists()


def test_its_failure_can_be_tried_again(project, stored):
    results = project.resume(stored / "whole", RunOptions({"device": "small"}, rerun_failed=True))
    assert [result.attempts for result in results.results if result.failed] == [2]


def test_an_old_journal_cannot_vouch_for_uncommitted_changes(project, stored):
    commit = commit_all(project.root)
    edit(stored / "whole" / "journal.jsonl", '"commit": null', f'"commit": "{commit}"')
    assert project.resume(stored / "whole", ON_THE_SMALL_CHIP).counts == ALL_COUNTS
    edit(project.root / "kernel.sh", "correct", "mismatch")
    with pytest.raises(InputError, match="cannot vouch for uncommitted changes"):
        project.resume(stored / "whole", ON_THE_SMALL_CHIP)


def test_the_shards_merge_as_they_did(project, stored):
    merged, before = (
        project.merge([stored / "shard-1", stored / "shard-2"], stored / "out"),
        STORED / "merged",
    )
    assert merged.results == Results.load(before).results
    assert merged.run_id == Results.load(before).run_id


def test_an_old_shard_merges_with_a_new_one(project, stored):
    project.run(stored / "plan.json", stored / "new", RunOptions({"device": "small"}, jobs=1, shard=(2, 2)))
    assert project.merge([stored / "shard-1", stored / "new"], stored / "out").counts == ALL_COUNTS


@pytest.mark.parametrize("name", ["whole", "merged"])
def test_triage_finds_the_fault(cli, stored, name):
    assert "when: lanes == 8" in cli("triage", stored / name, root=stored / "root").stdout


def test_a_new_run_in_an_old_folder_sets_the_old_one_aside(project, stored):
    project.run(project.plan_of(["command:sum:small:lanes=1"]), stored / "whole", ON_THE_SMALL_CHIP)
    for name in ("results.json", "journal.jsonl"):
        assert (stored / "whole/earlier/run-1" / name).read_bytes() == (STORED / "whole" / name).read_bytes()
