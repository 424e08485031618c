"""Results made up by a function, in place of builds."""

from ck_matrix import Project, Result
from ck_matrix.resolve.jobs import make_jobs
from ck_matrix.triage.quarantine import entries_yaml


def passing(target):
    return Result(target, "passed", "host", True)


def wrong(target, error="mismatch"):
    return Result(target, "wrong", "host", error=error)


def judging(fault):
    """A runner. `fault` gets a target's op, axes and parameters, and returns its error, or just true."""

    def judge(target):
        error = fault(**{"op": target.cell.op, **target.cell.values, **target.params})
        if not error:
            return passing(target)
        return wrong(target, error) if isinstance(error, str) else wrong(target)

    return lambda targets: list(map(judge, targets))


def conditions_of(groups):
    return sorted(str(group.condition) for group in groups)


def quarantined_by(project, groups):
    """The ids that the pasted entries cover."""
    (project.root / "matrix" / "pasted.yaml").write_text(entries_yaml(project.matrix, groups))
    pasted = Project.open(project.root)
    return set(make_jobs(pasted.resolver(), pasted.targets()).known_failures)
