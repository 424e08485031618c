"""Made-up nights on real plans, recorded just as a run's results are."""

import contextlib
import datetime
import gzip
import sqlite3
import uuid

from ck_matrix import Project, Result, Results
from ck_matrix.api.history import history_path
from ck_matrix.history.file import add_run, reading
from ck_matrix.history.report import run_history
from ck_matrix.model.results import Attempt
from tests.helpers import REPO, edit

FIRST = datetime.date(2026, 1, 1)
RELEASED = REPO / "tests" / "released" / "history"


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
    """Record a run, of every target unless a plan is given, and return what its reports get."""
    plan = plan or project.sample(date=day(number), budget=1000)
    results, path = results_for(plan, number, judge, **fields), history_path(project)
    add_run(path, project.resolver(), plan, results, seconds)
    with reading(path, plan.backend) as store:
        return run_history(store, project.resolver(), results)


def failing_where(**params):
    return lambda target: wrong(target) if params.items() <= target.params.items() else passing(target)


def states(project):
    return {str(entry.cell): entry for entry in project.history().cells}


def released_history(project):
    """Give the project the history that the first release wrote."""
    path = history_path(project)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(gzip.decompress((RELEASED / "format-1.sqlite.gz").read_bytes()))
    return path


def query(root, sql):
    path = root / "reports" / "history.sqlite"
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as connection:
        return connection.execute(sql).fetchall()
