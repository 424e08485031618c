"""The Python API: a method for each command.

A method imports what it needs when it is called, so that no command pays for the imports of another.
"""

from __future__ import annotations

import datetime
import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ck_matrix.api.workspace import Where, Workspace
from ck_matrix.errors import InputError, unknown
from ck_matrix.model.plan import Plan
from ck_matrix.model.results import Results
from ck_matrix.model.targets import Cell, Target
from ck_matrix.run.options import RunOptions

if TYPE_CHECKING:
    from ck_matrix.api.suites import Collection
    from ck_matrix.ck.drift import DriftReport
    from ck_matrix.commits.bisection import Bisection
    from ck_matrix.commits.comparison import Comparison
    from ck_matrix.history.report import HistoryOverview
    from ck_matrix.probe.report import ProbeReport
    from ck_matrix.review.check.findings import LintFinding
    from ck_matrix.review.diff.difference import Difference
    from ck_matrix.triage.groups import Group

__all__ = ["Project"]

PathLike = Path | str


class Project(Workspace):
    """A root. Bad input raises `InputError`; a finding, such as a failed kernel, is in what is returned.

    >>> project = Project.open()
    >>> results = project.run(project.sample("smoke", where={"op": "gemm_universal"}))
    """

    # What the matrix holds

    def count(
        self, backend: str | None = None, where: Where | None = None, config: PathLike | None = None
    ) -> dict[Cell, int]:
        """The number of valid targets in each supported cell."""
        resolver, cells = self.select(backend, where, config)
        return {cell: resolver.count(cell) for cell in cells}

    def targets(
        self, backend: str | None = None, where: Where | None = None, config: PathLike | None = None
    ) -> Iterator[Target]:
        """The valid targets of the supported cells, made as they are asked for."""
        resolver, cells = self.select(backend, where, config)
        return (target for cell in cells for target in resolver.all_targets(cell))

    def schema(self, kind: str = "matrix") -> dict[str, Any]:
        """The JSON Schema of `matrix`, which knows this root's axes, of `tiers` or of `weights`."""
        from ck_matrix.load.schema import matrix_schema, tiers_schema, weights_schema

        axes = {name: list(axis.values) for name, axis in self.matrix.axes.items()}
        schemas = {"matrix": matrix_schema(axes), "tiers": tiers_schema(), "weights": weights_schema()}
        if kind not in schemas:
            raise InputError(unknown("schema", kind, schemas))
        return schemas[kind]

    # Planning

    def sample(
        self,
        tier: str = "daily",
        *,
        backend: str | None = None,
        where: Where | None = None,
        date: datetime.date | None = None,
        seed: int | None = None,
        budget: int | None = None,
        config: PathLike | None = None,
        strength: int | None = None,
        steps: int | None = None,
        since: str | None = None,
        settings: Mapping[str, str] | None = None,
        history: bool = False,
        time_budget: float | None = None,
        history_file: PathLike | None = None,
    ) -> Plan:
        """Choose the targets of a tier. The matrix, the arguments and the date (today in UTC) fix the plan.

        Only `history`, `time_budget`, which is in seconds, and the `pr` tier make the plan depend on earlier
        runs. `settings` are the driver's, by which the `pr` tier finds a checkout.
        """
        from ck_matrix.api.sampling import sample
        from ck_matrix.sample.request import PlanRequest, today

        resolver, selection = self.resolver(backend, config), self.matrix.selector(where or {})
        request = PlanRequest(
            self.matrix.tier(tier), selection, date or today(), seed, budget, strength, steps
        )
        return sample(self, resolver, request, since, settings or {}, history, time_budget, history_file)

    def plan_of(self, ids: Iterable[str], within: Plan | None = None) -> Plan:
        """A plan of just the named targets. `within` is the plan that they came from, whose config holds."""
        from ck_matrix.api.sampling import plan_of

        return plan_of(self, ids, within)

    # Running

    def daily(
        self,
        tier: str = "daily",
        out: PathLike | None = None,
        options: RunOptions | None = None,
        **sampling: Any,
    ) -> Results:
        """Sample, render the page and run. Further arguments are those of `sample`."""
        from ck_matrix.api.running import daily

        options = options or RunOptions()
        sampling = {"settings": options.settings, "history_file": options.history_file, **sampling}
        return daily(
            self, functools.partial(self.sample, tier, **sampling), _path(out), options
        ).findings.results

    def run(
        self, plan: Plan | PathLike, out: PathLike | None = None, options: RunOptions | None = None
    ) -> Results:
        """Build, run and judge a plan. `out` gets the plan, the journal and the reports, however it ends."""
        from ck_matrix.api.running import run

        plan = plan if isinstance(plan, Plan) else Plan.load(plan)
        return run(self, plan, _path(out), options or RunOptions()).findings.results

    def resume(self, out: PathLike | None = None, options: RunOptions | None = None) -> Results:
        """Finish the run in `out`, or else the last one, with its own plan, filter, shard and settings."""
        from ck_matrix.api.running import resume

        return resume(self, _path(out), options or RunOptions()).findings.results

    def merge(self, parts: Sequence[PathLike], out: PathLike, options: RunOptions | None = None) -> Results:
        """Join the folders of all the shards of one plan. In the history, the whole replaces its parts."""
        from ck_matrix.api.running import merge

        return merge(self, list(map(Path, parts)), Path(out), options or RunOptions()).findings.results

    def probe(
        self,
        backend: str | None = None,
        where: Where | None = None,
        *,
        blank: bool = False,
        per_cell: int = 4,
        options: RunOptions | None = None,
    ) -> ProbeReport:
        """Try a few targets in each cell, claimed or not. Nothing is recorded, and no claim is changed."""
        from ck_matrix.api.probing import probe

        return probe(self, backend, where or {}, blank, per_cell, options or RunOptions())

    # Test suites

    def collect(self, backend: str | None = None, *, check: bool = False) -> list[Collection]:
        """Save the cases of each suite, or with `check` only compare them.

        Open the root again to see them.
        """
        from ck_matrix.api.suites import collect

        return collect(self.root, backend, check=check)

    def record(
        self,
        reports: Sequence[PathLike],
        *,
        backend: str | None = None,
        device: str | None = None,
        commit: str | None = None,
        tier: str = "daily",
        date: datetime.date | None = None,
        out: PathLike | None = None,
        options: RunOptions | None = None,
    ) -> Results:
        """Take in the JUnit XML of another CI as a run, with its reports and its place in the history."""
        from ck_matrix.api.recording import RecordedElsewhere, record

        source = RecordedElsewhere(list(map(Path, reports)), backend, device, commit, tier, date)
        return record(self, source, _path(out), options or RunOptions()).findings.results

    # What runs have shown

    def triage(
        self,
        run: PathLike | None = None,
        *,
        confirm: bool = False,
        most_runs: int | None = None,
        options: RunOptions | None = None,
    ) -> list[Group]:
        """Group the failures of a run's folder, or of the last run.

        To `confirm`, neighbours run unrecorded, with the run's own settings unless `options` give others.
        """
        from ck_matrix.api.triaging import triage

        return triage(self, run, confirm, most_runs, options or RunOptions())

    def history(
        self,
        backend: str | None = None,
        where: Where | None = None,
        *,
        days: int = 30,
        date: datetime.date | None = None,
        config: PathLike | None = None,
        history_file: PathLike | None = None,
    ) -> HistoryOverview:
        """Where each supported cell stands, and what the `days` up to `date` (today in UTC) covered."""
        from ck_matrix.api.history import history

        return history(self, backend, where, days=days, date=date, config=config, history_file=history_file)

    # Other commits

    def bisect(
        self,
        target: str,
        good: str | None = None,
        bad: str | None = None,
        *,
        slower: bool = False,
        plan: Plan | PathLike | None = None,
        resume: bool = True,
        options: RunOptions | None = None,
    ) -> Bisection:
        """Find the commit that broke a target, or made it `slower`. The history gives any missing end."""
        from ck_matrix.api.bisecting import bisect

        within = plan if plan is None or isinstance(plan, Plan) else Plan.load(plan)
        return bisect(
            self, self.plan_of([target], within), good, bad, slower, resume, options or RunOptions()
        )

    def compare(
        self,
        base: PathLike,
        head: PathLike,
        *,
        tier: str | None = None,
        budget: int | None = None,
        plan: Plan | PathLike | None = None,
        targets: Sequence[str] = (),
        backend: str | None = None,
        where: Where | None = None,
        threshold: float | None = None,
        options: RunOptions | None = None,
    ) -> Comparison:
        """Statuses and speed of two git refs or two run folders. `threshold` is a fraction, such as 0.02."""
        from ck_matrix.api.comparing import TargetChoice, compare

        plan = plan if plan is None or isinstance(plan, Plan) else Plan.load(plan)
        choice = TargetChoice(plan, targets, tier, budget, backend, where or {})
        return compare(self, base, head, choice, threshold, options or RunOptions())

    # Pages

    def render(self, format: str = "markdown") -> str:
        """The page as `markdown`, `html`, `csv` or `json`."""
        from ck_matrix.api.rendering import render

        return render(self, format)

    def write_page(
        self, out: PathLike | None = None, format: str | None = None, *, force: bool = False
    ) -> Path:
        """Write the page. A file that ck-matrix did not write is replaced only with `force`."""
        from ck_matrix.api.rendering import write_page

        return write_page(self, out, format, force=force)

    def stale_lines(self, out: PathLike | None = None, format: str | None = None) -> str:
        """How the page differs from the matrix, as a unified diff. Empty where it is up to date."""
        from ck_matrix.api.rendering import stale_lines

        return stale_lines(self, out, format)

    def status_page(
        self,
        format: str = "markdown",
        *,
        backend: str | None = None,
        date: datetime.date | None = None,
        history_file: PathLike | None = None,
    ) -> str:
        """Each supported cell with its evidence as of `date` (today in UTC), as `markdown` or `html`."""
        from ck_matrix.api.history import status_page

        return status_page(self, format, backend=backend, date=date, history_file=history_file)

    def write_status_page(
        self,
        out: PathLike | None = None,
        format: str | None = None,
        *,
        backend: str | None = None,
        history_file: PathLike | None = None,
        force: bool = False,
    ) -> Path:
        """Write that page to `out`, or to `reports/status.md`."""
        from ck_matrix.api.history import write_status_page

        return write_status_page(self, out, format, backend=backend, history_file=history_file, force=force)

    # Reviewing

    def check(self) -> list[LintFinding]:
        """The errors and the warnings that are not accepted, in the order of the files."""
        from ck_matrix.review.check import run_checks

        return run_checks(self.matrix)

    def diff(self, base: PathLike | None = None, head: PathLike | None = None) -> Difference:
        """Each side is a git ref, a root or a page. By default, the merge base and the working tree."""
        from ck_matrix.api.reviewing import diff_in

        return diff_in(self.root, base, head)

    def explain(
        self,
        subject: str,
        where: Where | None = None,
        backend: str | None = None,
        config: PathLike | None = None,
    ) -> str:
        """Why the cells of an op are supported or not, or why a target is valid or not."""
        from ck_matrix.api.reviewing import explain

        return explain(self, subject, where, backend, config)

    # Other tools

    def export(
        self,
        format: str,
        plan: Plan | PathLike | None = None,
        *,
        out: PathLike | None = None,
        force: bool = False,
        where: Where | None = None,
        backend: str | None = None,
        commit: str = "unknown",
        per_job: int = 200,
    ) -> str | Mapping[str, str]:
        """One text, or for a format of several files their texts by path. With `out` it is written too."""
        from ck_matrix.api.exporting import export

        return export(
            self,
            format,
            plan,
            out=out,
            force=force,
            where=where,
            backend=backend,
            commit=commit,
            per_job=per_job,
        )

    def drift(
        self,
        checkout: PathLike | None = None,
        *,
        where: Where | None = None,
        backend: str | None = None,
        against_builder: bool = False,
        config: PathLike | None = None,
    ) -> DriftReport:
        """Compare the matrix with a Composable Kernel checkout. Only `against_builder` runs its code."""
        from ck_matrix.api.exporting import drift

        return drift(
            self, checkout, where=where, backend=backend, against_builder=against_builder, config=config
        )


def _path(given: PathLike | None) -> Path | None:
    return Path(given) if given else None
