"""The driver's end inside pytest: `pytest -p ck_matrix.backends.pytest.session`.

It reads an order from the file that `CK_MATRIX_SESSION` names, runs the cases wanted, and sends what happens
down a pipe. It lives in pytest's own process, which the driver can lose without losing more than one case.
"""

from __future__ import annotations

import dataclasses
import os
import pickle
import sys
from collections.abc import Generator
from multiprocessing.connection import Connection
from pathlib import Path

import pytest

from ck_matrix.backends.protocol import Ended, Started, Verdict
from ck_matrix.backends.pytest.naming import cases_of
from ck_matrix.backends.pytest.order import ORDER_VARIABLE, Collected, Order
from ck_matrix.backends.pytest.outcomes import complaint, verdict_of, why_no_gpu

__all__ = ["pytest_cmdline_main"]


@pytest.hookimpl(hookwrapper=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, None, None]:
    """Undo the suite's own options that would spread, cut short or thin out the session."""
    undone = {"numprocesses": 0, "dist": "no", "tx": [], "maxfail": 0, "lf": False, "stepwise": False}
    undone |= dict.fromkeys(["matrix_tier", "matrix_budget", "matrix_date", "matrix_plan", "matrix_out"])
    for name, value in undone.items():
        if hasattr(config.option, name):
            setattr(config.option, name, value)
    config.option.continue_on_collection_errors = True
    # Taken out of the environment, because a test may start pytest itself.
    order = pickle.loads(Path(os.environ.pop(ORDER_VARIABLE)).read_bytes())
    config.pluginmanager.register(_Session(order))
    yield


class _Session:
    def __init__(self, order: Order) -> None:
        self._order, self._pipe = order, Connection(order.pipe, readable=False)
        self._items: list[pytest.Item] = []
        self._unread: dict[str, Verdict] = {}
        self._places: dict[pytest.Item, int] = {}
        self._reports: list[pytest.TestReport] = []
        self._session: pytest.Session | None = None

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._items.append(item)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, object, None]:
        report = (yield).get_result()  # type: ignore[attr-defined]
        file = Path(os.path.relpath(collector.path, self._order.root)).as_posix()
        if report.failed:
            error = f"collection error: {complaint(report)}"
            self._unread[file] = Verdict("build-failed", error, log=report.longreprtext)
        elif report.skipped:
            self._unread[file] = Verdict("skipped", complaint(report))

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        case_of = dict(zip(self._items, cases_of(self._items, self._order.root), strict=True))
        # A conftest may have replaced items with its own.
        replaced = [item for item in session.items if item not in case_of]
        case_of.update(zip(replaced, cases_of(replaced, self._order.root), strict=True))
        found = [case_of[item] for item in session.items]
        wanted = {case.key: place for place, case in enumerate(self._order.cases)}
        for item, case in zip(session.items, found, strict=True):
            if (place := wanted.pop(case.key, None)) is not None:
                self._places[item] = place
        # pytest's own order suits the fixtures. The plan picks the file to start at, so that a time limit
        # does not cut off the same files every day.
        items = list(self._places)
        first = min(items, key=self._places.__getitem__, default=None)
        start = next((place for place, item in enumerate(items) if first and item.path == first.path), 0)
        session.items[:] = items[start:] + items[:start]
        self._session = session
        self._pipe.send(Collected(found, self._unread, why_no_gpu() if self._order.needs_gpu else ""))

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, None, None]:
        self._reports = []
        self._pipe.send(Started(self._places[item]))
        outcome = yield
        if outcome.excinfo:  # type: ignore[attr-defined]
            return  # the session is being torn down, and the driver blames this case
        verdict = verdict_of(self._reports)
        if verdict.spares_worker and (fault := _late_device_fault()):
            verdict = dataclasses.replace(verdict, status="crashed", error=fault, spares_worker=False)
        self._pipe.send(Ended(self._places[item], 0, verdict))
        if not verdict.spares_worker and self._session:
            self._session.shouldstop = "the device may be broken"

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._reports.append(report)


def _late_device_fault() -> str:
    """Launches are asynchronous. A fault that the case did not wait for would be blamed on the next one."""
    torch = sys.modules.get("torch")
    try:
        if torch and torch.cuda.is_initialized():
            torch.cuda.synchronize()
    except RuntimeError as error:
        return f"{type(error).__name__}: {error}"
    return ""
