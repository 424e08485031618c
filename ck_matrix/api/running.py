"""Run plans, go on with runs and join their shards, leaving a folder of reports."""

from __future__ import annotations

import contextlib
import dataclasses
import logging
import os
import sys
import tempfile
import time
import uuid
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ck_matrix import git
from ck_matrix.api.history import history_path
from ck_matrix.api.rendering import write_page
from ck_matrix.api.reporting import report
from ck_matrix.api.workspace import Workspace
from ck_matrix.drivers import checkout_under_test
from ck_matrix.errors import InputError
from ck_matrix.model.plan import NAMED_TIER, Plan
from ck_matrix.model.records import PLAN
from ck_matrix.model.results import Results
from ck_matrix.reports.findings import Findings
from ck_matrix.run import shards
from ck_matrix.run.execute import Execution
from ck_matrix.run.folder import RunFolder, new_folder, numbered_folders
from ck_matrix.run.journal import ChangedCodeError, is_unfinished, read_header
from ck_matrix.run.options import RunOptions

__all__ = [
    "FinishedRun",
    "daily",
    "find_run",
    "load_run",
    "merge",
    "publish",
    "repeat_command",
    "resume",
    "run",
]

_log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class FinishedRun:
    findings: Findings
    folder: Path


def daily(
    project: Workspace, make_plan: Callable[[], Plan], out: Path | None, options: RunOptions
) -> FinishedRun:
    """A job that may be pre-empted always asks to resume, so that must also start each new night."""
    earlier = None
    if out and (out / PLAN).exists() and (options.resume or options.rerun_failed):
        earlier = Plan.load(out / PLAN)
    goes_on = bool(out and earlier and (options.rerun_failed or is_unfinished(out)))
    if earlier and goes_on:
        plan = earlier  # a night may run past midnight, when a new sample would differ
        _say(options, f"The plan in {out} is kept, so no sampling option counts.")
    else:
        plan = make_plan()
        if earlier and earlier.id != plan.id:  # the folder's run is finished, and this is another night
            options = dataclasses.replace(options, resume=False)
    try:
        _say(options, f"Rendered {write_page(project)}")
    except (InputError, OSError) as error:  # the page is somebody's own, or the root is read-only
        _log.warning("warning: the page is not rendered: %s", error)
    return run(project, plan, out, options, may_start_anew=not goes_on and not options.rerun_failed)


def resume(project: Workspace, out: Path | None, options: RunOptions) -> FinishedRun:
    """Go on with the run in `out`, or with the last one, under its own filter, shard and settings."""
    folder = out or _latest(project).resolve()
    plan = Plan.load(folder / PLAN)
    if header := read_header(folder):
        only = options.only or header.filter
        options = dataclasses.replace(options, only=only, shard=options.shard or header.shard)
        options = options.like(header.settings) if header.settings else options
    return run(project, plan, folder, dataclasses.replace(options, resume=True))


def run(
    project: Workspace, plan: Plan, out: Path | None, options: RunOptions, *, may_start_anew: bool = False
) -> FinishedRun:
    """With `may_start_anew`, a finished run of other code is set aside instead of refused."""
    resolver, started = project.resolver_for(plan), time.monotonic()
    goes_on = options.resume or options.rerun_failed
    _check_checkout_was_counted(project, plan, options)
    with contextlib.ExitStack() as stack:
        with Execution(resolver, project.root, plan, options) as execution:
            path = out or _default_folder(project, plan, options)
            path = path.resolve() if path.is_symlink() else path  # it may be `latest`, which is about to move
            folder = stack.enter_context(contextlib.closing(RunFolder(path)))
            try:
                journal = execution.open(folder, resume=goes_on)
            except ChangedCodeError:
                if not may_start_anew or is_unfinished(path):
                    raise
                _say(options, f"The run in {path} tested other code, so a new one starts.")
                journal = execution.open(folder, resume=False)
            is_fresh = not journal.results
            plan.save(path / PLAN)
            if plan.tier != NAMED_TIER:  # repeating one failure must not hide the night from `triage`
                _link_as_latest(project, path)
            results = execution.run(journal)
        seconds = time.monotonic() - started if is_fresh and not options.rerun_failed else None
        results = dataclasses.replace(results, arguments=repeat_command(project, plan, path, options))
        return FinishedRun(report(resolver, plan, results, path, _history(project, options), seconds), path)


def merge(project: Workspace, parts: Sequence[Path], out: Path, options: RunOptions) -> FinishedRun:
    if not parts:
        raise InputError("name the folder of each shard")
    plan, first = load_run(parts[0])
    loaded = [(str(parts[0]), first)]
    loaded += [(str(part), Results.load(part, plan.targets)) for part in parts[1:]]
    return publish(
        project, plan, shards.merge(plan, loaded), out, options, [part.run_id for _, part in loaded]
    )


def publish(
    project: Workspace,
    plan: Plan,
    results: Results,
    out: Path | None,
    options: RunOptions,
    parts: Sequence[str] = (),
    is_latest: bool = False,
) -> FinishedRun:
    """Give results that were made elsewhere a folder, their reports and a place in the history."""
    path = out or _default_folder(project, plan, options)
    with contextlib.closing(RunFolder(path)) as folder:
        folder.set_aside()
        plan.save(path / PLAN)
        if is_latest:
            _link_as_latest(project, path)
        history = _history(project, options)
        return FinishedRun(
            report(project.resolver_for(plan), plan, results, path, history, parts=parts), path
        )


def find_run(project: Workspace, run: Path | str | None) -> Path:
    if run is None and not _latest(project).exists():
        raise InputError(f"there is no run in {_latest(project).parent}; name a run's folder")
    return Path(run or _latest(project).resolve())


def load_run(run: Path) -> tuple[Plan, Results]:
    """From a run's folder, or from its `results.json`."""
    if not run.exists():
        Results.load(run)  # which names what is missing
    plan = Plan.load((run if run.is_dir() else run.parent) / PLAN)
    return plan, Results.load(run, plan.targets)


def _check_checkout_was_counted(project: Workspace, plan: Plan, options: RunOptions) -> None:
    """A plan of changes that was made without the checkout knows nothing of what changed there."""
    tier = project.matrix.tiers.get(plan.tier)
    if not tier or tier.method != "changed" or plan.covers_checkout:
        return
    checkout = checkout_under_test(project.matrix.backend(plan.backend).driver, options.settings)
    if checkout and git.head_of(checkout):
        changes = git.changes_since(checkout, git.merge_base(checkout, None)[0])
        if changes.tracked:
            raise InputError(f"this plan was made without the changes in {checkout}; sample again, naming it")


def _latest(project: Workspace) -> Path:
    """A link to the folder of the last run of a plan."""
    return project.home / "reports" / "runs" / "latest"


def _default_folder(project: Workspace, plan: Plan, options: RunOptions) -> Path:
    """A new folder under `reports/runs/`, or to go on with a run, the last one of this plan."""
    shard = "-{}of{}".format(*options.shard) if options.shard else ""
    part = f"{plan.id} {project.matrix.selector(options.only)}"
    name = f"{plan.date}-{plan.backend}-{plan.tier}-{zlib.crc32(part.encode()):08x}{shard}".replace("/", "-")
    stem = _latest(project).with_name(name)
    if (options.resume or options.rerun_failed) and (used := numbered_folders(stem)):
        return used[-1]
    try:
        return new_folder(stem)
    except OSError as error:
        _log.warning("warning: %s cannot be written: %s", stem.parent, error.strerror)
        return Path(tempfile.mkdtemp(prefix=f"ck-matrix-{name}-"))


def _link_as_latest(project: Workspace, folder: Path) -> None:
    link = _latest(project)
    if link.exists() and not link.is_symlink():
        return  # somebody's own file or folder
    with contextlib.suppress(OSError):  # the root may be read-only, and some file systems have no links
        link.parent.mkdir(parents=True, exist_ok=True)
        draft = link.with_name(f".latest-{uuid.uuid4().hex}")
        draft.symlink_to(os.path.relpath(folder.resolve(), link.parent.resolve()))
        draft.replace(link)


def _history(project: Workspace, options: RunOptions) -> Path | None:
    return history_path(project, options.history_file) if options.record else None


def repeat_command(project: Workspace, plan: Plan, folder: Path, options: RunOptions) -> tuple[str, ...]:
    """It names this Python, since `ck-matrix` is not on the user's PATH when nox installed it."""
    words = [_short(Path(sys.executable)), "-m", "ck_matrix", "run"]
    if plan.config:
        words.append(_short(folder / PLAN))
    if not project.is_bundled and project.root != Path.cwd():
        words += ["--root", _short(project.root)]
    for name, value in options.settings.items():
        words += ["--set", f"{name}={value}"]
    for flag, seconds in [("--build-timeout", options.build_timeout), ("--timeout", options.run_timeout)]:
        if seconds:
            words += [flag, f"{seconds:g}"]
    return (*words, *(["--build-only"] if options.build_only else []))


def _short(path: Path) -> str:
    path = path.absolute()
    return f"./{path.relative_to(Path.cwd())}" if path.is_relative_to(Path.cwd()) else str(path)


def _say(options: RunOptions, text: str) -> None:
    if options.progress:
        print(text, file=sys.stderr)
