"""The plugin at work: choose after collection, listen during the run, and report at the end.

Under xdist each worker collects and chooses alike, from one date, and hands its choice to the controller,
which has no items of its own but hears every report.
"""

from __future__ import annotations

import contextlib
import datetime
import pickle
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from ck_matrix.backends.pytest.naming import cases_of, is_marked_skip
from ck_matrix.backends.pytest.outcomes import why_no_gpu
from ck_matrix.errors import InputError
from ck_matrix.load.root import find_root
from ck_matrix.model.cases import PYTEST_CONFIG_FILES
from ck_matrix.plugin.choosing import Choice, Request, choose

__all__ = ["Sampling"]

_DATE_FORMATS = ("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d")
_SHARED = "ck_matrix"


class Sampling:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._worker_input: dict[str, Any] | None = getattr(config, "workerinput", None)
        self._started = datetime.datetime.now(datetime.timezone.utc)
        with _as_usage_error():
            self._request = self._worker_input[_SHARED] if self._worker_input else self._read_options()
            if isinstance(self._request, bytes):
                self._request = pickle.loads(self._request)
        self._items: list[pytest.Item] = []
        self._choice: Choice | None = None
        self._no_gpu = ""
        self._reports: defaultdict[str, list[pytest.TestReport]] = defaultdict(list)
        self._collection_errors: dict[str, None] = {}
        self._closing_lines: list[str] = []

    def _read_options(self) -> Request:
        option, here = self._config.option, self._config.invocation_params.dir
        if option.matrix_plan and (
            option.matrix_tier or option.matrix_date or option.matrix_budget is not None
        ):
            raise InputError(
                "--matrix-plan has its cases chosen already, so it takes no tier, budget or date"
            )
        folder = self._suite_folder()
        root = find_root(folder)
        request = Request(
            folder=folder,
            root=root if root and any(root.glob("matrix/*.cases.json")) else None,
            tier=option.matrix_tier or "daily",
            budget=option.matrix_budget,
            date=_date(option.matrix_date) if option.matrix_date is not None else self._started.date(),
            plan=Path(here, option.matrix_plan) if option.matrix_plan else None,
            out=Path(here, option.matrix_out) if option.matrix_out else None,
        )
        request.check()  # now, and not after minutes of collecting or hours of testing
        return request

    def _suite_folder(self) -> Path:
        """pytest's rootdir, unless a path given to one of our options has moved that.

        pytest looks for its configuration before it knows a plugin's options, and takes such a path for a
        test's.
        """
        config, here = self._config, self._config.invocation_params.dir
        for name in ("plan", "out"):
            word = config.getoption(f"matrix_{name}")
            if config.inipath or word not in config.invocation_params.args or not (here / word).exists():
                continue
            if not (here / word).resolve().is_relative_to(here.resolve()):
                if any((here / file).exists() for file in PYTEST_CONFIG_FILES):
                    raise InputError(
                        f"write --matrix-{name}={word}, or pytest will not find its configuration"
                    )
                return here
        return config.rootpath

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[_SHARED] = pickle.dumps(self._request)

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._items.append(item)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._collection_errors[report.nodeid] = None

    @pytest.hookimpl(trylast=True)  # after -k, -m and the suite's own conftest have had their say
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        known = set(self._items)
        collected = self._items + [item for item in items if item not in known]
        cases = cases_of(collected, self._request.root or self._request.folder)
        places = {item: place for place, item in enumerate(collected)}
        offered = {places[item]: is_marked_skip(item) for item in items}
        is_narrowed = any("::" in argument for argument in self._config.args)
        with _as_usage_error():
            self._choice = choose(self._request, cases, offered, is_narrowed)
        chosen = set(self._choice.places)
        self._choice.node_ids = [collected[place].nodeid for place in self._choice.places]
        self._config.hook.pytest_deselected(items=[item for item in items if places[item] not in chosen])
        items[:] = [item for item in items if places[item] in chosen]

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if self._worker_input is None:
            self._reports[report.nodeid].append(report)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        if handed := getattr(node, "workeroutput", {}).get(_SHARED):
            self._choice, self._no_gpu = pickle.loads(handed)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._items and self._choice and self._choice.needs_results:
            self._no_gpu = why_no_gpu()
        if self._worker_input is not None:
            if self._choice:
                self._config.workeroutput[_SHARED] = pickle.dumps((self._choice, self._no_gpu))  # type: ignore[attr-defined]
        elif self._choice and not self._config.option.collectonly:
            self._finish(session, self._choice)

    def _finish(self, session: pytest.Session, choice: Choice) -> None:
        objections = list(choice.objections)
        objections += [f"{path} cannot be collected." for path in self._collection_errors]
        if choice.needs_results:
            from ck_matrix.plugin.reporting import report

            try:
                lines, objections = report(
                    self._request, choice, self._reports, self._started, self._no_gpu, objections
                )
            except (InputError, OSError) as error:
                lines, objections = [], [f"The reports cannot be written: {error}"]
            self._closing_lines += lines
        elif self._reports and all(map(_was_skipped, self._reports.values())):
            objections.append("Nothing was executed.")
        self._closing_lines += objections
        # The plugin only ever makes a session redder, but for a change that leaves nothing to test.
        if objections and session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        elif choice.may_be_empty and session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
            session.exitstatus = pytest.ExitCode.OK

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._choice:
            terminalreporter.section("ck-matrix")
            closing = self._choice.objections if self._config.option.collectonly else self._closing_lines
            for line in [*self._choice.description, *closing]:
                terminalreporter.line(line)


def _was_skipped(reports: list[pytest.TestReport]) -> bool:
    return any(report.skipped and not hasattr(report, "wasxfail") for report in reports)


def _date(text: str) -> datetime.date:
    for spelling in _DATE_FORMATS:
        with contextlib.suppress(ValueError):
            return datetime.datetime.strptime(text, spelling).date()  # noqa: DTZ007  (only the day counts)
    raise InputError(f"--matrix-date: {text!r} is not a date such as 2027-01-31")


@contextlib.contextmanager
def _as_usage_error() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise pytest.UsageError(str(error)) from None
