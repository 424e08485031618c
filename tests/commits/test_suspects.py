import random

import pytest

from ck_matrix.commits.suspects import Suspects


def random_history(generator, size=60):
    """Parents and ancestors by commit, with branches and merges. The last commit contains all the others."""
    parents, ancestors = {}, {"good": set()}
    for commit in map(str, range(size)):
        recent = list(ancestors)[-4:]
        parents[commit] = generator.sample(recent, min(len(recent), generator.choice([1, 1, 2])))
        if commit == str(size - 1):
            parents[commit] = list(ancestors)
        ancestors[commit] = {commit}.union(*(ancestors[parent] for parent in parents[commit]))
    return parents, ancestors


@pytest.mark.parametrize("broken_commits", [0, 10])
def test_the_culprit_stays_a_suspect_and_only_skips_leave_others(broken_commits):
    for seed in range(100):
        generator = random.Random(seed)
        parents, ancestors = random_history(generator)
        culprit = generator.choice(list(parents))
        broken = generator.sample(list(parents)[:-1], broken_commits)
        suspects = Suspects(parents)
        while commit := suspects.best_to_test():
            verdict = "bad" if culprit in ancestors[commit] else "good"
            suspects.mark(commit, "skipped" if commit in broken else verdict)
        assert culprit in suspects.left
        assert set(suspects.left[:-1]) <= set(broken)
