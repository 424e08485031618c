"""The commands that follow a plan, on a space of about 10^23 targets."""

import json

import pytest

from tests.helpers import add, commit_all, write_root
from tests.sample.spaces import flags, no_two_neighbours

RULES = no_two_neighbours(60)


def write_wide_root(root, requirements):
    rules = {f"r{number}": {"require": text, "reason": "r"} for number, text in enumerate(requirements)}
    fails_with_both_on = ["test", "{p003}{p070}", "!=", "11"]
    return write_root(
        root,
        ops={"o": {}},
        backends={"command": {"settings": {"run": fails_with_both_on}}},
        rules=rules,
        spaces={"s": {"ops": "o", "params": flags(96), "rules": list(rules)}},
    )


@pytest.fixture
def root(tmp_path):
    return write_wide_root(tmp_path, RULES)


def test_a_planted_fault_is_found_triaged_and_remembered(cli, root):
    assert cli("daily", "--budget", 100, "--date", "2027-01-04", root=root).exit_code == 1
    assert "when: p003 == 1 and p070 == 1" in cli("triage", root=root).stdout
    assert "1 supported cell: 1 failing" in cli("history", root=root).stdout


def test_check_finds_a_known_failure_that_the_rules_leave_no_target(cli, root):
    add(root, "known_failures: {k: {when: p010 == 1 and p011 == 1, reason: r}}")
    assert "the known failure k covers no valid target" in cli("check", root=root).stdout


def test_explain_names_the_rule_that_rejects_a_target(cli, root):
    point = dict.fromkeys(flags(96), 0) | {"p010": 1, "p011": 1}
    target_id = "command:o:" + ",".join(f"{name}={value}" for name, value in point.items())
    assert "p010 + p011 < 2" in cli("explain", target_id, root=root).stdout


def test_diff_gives_the_exact_count_that_a_new_rule_leaves(cli, root):
    before = int(cli("targets", "--count", root=root).stdout)
    commit_all(root)
    write_wide_root(root, [*RULES, "p090 == 0"])
    assert f"{before // 2:,}" in cli("diff", "main", root=root).stdout


def test_the_pr_tier_takes_the_targets_that_a_dropped_rule_allows(cli, root):
    commit_all(root)
    write_wide_root(root, RULES[:-1])
    targets = json.loads(cli("sample", "--tier", "pr", "--since", "main", root=root).stdout)["targets"]
    assert {(target["params"]["p058"], target["params"]["p059"]) for target in targets} == {(1, 1)}
