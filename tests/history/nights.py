"""Made-up nights on real plans, put through the same door as a run's results."""

import datetime
import uuid

from ck_matrix import Project, Result, Results
from ck_matrix.api.remembering import history_path
from ck_matrix.history.news import add_run, news_of
from ck_matrix.model.results import Attempt
from tests.helpers import edit

FIRST = datetime.date(2026, 1, 1)


def with_devices(root):
    """Make the tiny root's `order` the device axis."""
    edit(root / "matrix" / "matrix.yaml", "  order:\n", "  order:\n    device: true\n")
    return Project.open(root)


def day(number):
    return FIRST + datetime.timedelta(number)


def passing(target, place="host", verified=True, **metrics):
    return Result(target, "passed", place, verified, runs=(Attempt("n=1", "passed", metrics=metrics),))


def wrong(target, error="mismatch", place="host"):
    return Result(target, "wrong", place, error=error)


def results_for(plan, number, judge=passing, **fields):
    header = {
        "run_id": uuid.uuid4().hex,
        "plan_id": plan.id,
        "backend": plan.backend,
        "tier": plan.tier,
        "date": str(day(number)),
        "started": f"{day(number)}T01:00:00.000+00:00",
        "axes": plan.axes,
        "device_axis": plan.device_axis,
        "commit": f"commit{number}",
    }
    return Results(**header | fields, results=tuple(map(judge, plan.targets)))


def night(project, number, judge=passing, plan=None, seconds=None, **fields):
    """Record a run, of every target unless a plan is given, and return its news."""
    plan = plan or project.sample(date=day(number), budget=1000)
    results, path = results_for(plan, number, judge, **fields), history_path(project)
    add_run(path, project.resolver(), plan, results, seconds)
    return news_of(path, project.resolver(), results)


def failing_where(**params):
    return lambda target: wrong(target) if params.items() <= target.params.items() else passing(target)


def states(project):
    return {str(own.cell): own for own in project.history().cells}
