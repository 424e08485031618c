"""Thin sessions over the command line. Arguments after `--` reach the command."""

from __future__ import annotations

import importlib.util
import os
import site
from pathlib import Path

import nox

nox.needs_version = ">=2025.2.9"
nox.options.reuse_existing_virtualenvs = True
nox.options.sessions = ["lint", "typecheck", "tests"]

HERE = Path(__file__).parent
LOCKED = ("-c", "requirements.lock")


def install(session: nox.Session, extras: str = "", *groups: str) -> None:
    # The README's commands find nox through PYTHONPATH, whose packages must not shadow the session's.
    session.env["PYTHONPATH"] = None
    tools = nox.project.dependency_groups(nox.project.load_toml("pyproject.toml"), *groups)
    session.install("-q", *(LOCKED if groups else ()), "-e", f".[{extras}]" if extras else ".", *tools)


def install_for_running(session: nox.Session) -> None:
    """A GPU needs the PyTorch that suits it and the Triton that came with that, so the caller's are used."""
    specs = [importlib.util.find_spec(name) for name in ("torch", "triton")]
    [packages] = Path(session.virtualenv.location).glob("lib/python*/site-packages")
    borrowed = packages / "callers-packages.pth"
    cluster = ["cluster"] if any(word.startswith("--scheduler") for word in session.posargs) else []
    if not all(specs):
        borrowed.unlink(missing_ok=True)
        install(session, ",".join(["kernels", *cluster]))
        return
    folders = [str(Path(spec.origin).parents[1]) for spec in specs if spec and spec.origin]
    borrowed.write_text(
        "".join(f"{folder}\n" for folder in dict.fromkeys([*folders, *site.getsitepackages()]))
    )
    session.run_install(
        "python", "-m", "pip", "uninstall", "-qqqy", "triton", success_codes=[0, 1], silent=True
    )
    install(session, ",".join(cluster))
    session.install("-q", "ml-dtypes")


def command(session: nox.Session, *words: str) -> None:
    session.run("python", "-m", "ck_matrix", *words, *session.posargs)


@nox.session
def daily_sample(session: nox.Session) -> None:
    """Sample today's targets, build and run them on the hardware at hand, and render the page."""
    install_for_running(session)
    command(session, "daily")


@nox.session
def smoke(session: nox.Session) -> None:
    """Build and run one target in every supported cell."""
    install_for_running(session)
    command(session, "daily", "--tier", "smoke")


@nox.session
def render(session: nox.Session) -> None:
    """Write reports/operation_support_matrix.md."""
    install(session)
    command(session, "render")


@nox.session
def coverage_diff(session: nox.Session) -> None:
    """Say what the working tree does to coverage, against its merge base."""
    install(session)
    command(session, "diff")


@nox.session
def tests(session: nox.Session) -> None:
    """Run the tests."""
    install(session, "kernels,cluster", "test")
    # One worker more than there are cores, since many tests wait for a time limit or a cluster.
    workers = min((os.cpu_count() or 1) + 1, 16)
    session.run("pytest", "-n", str(workers), "--dist", "worksteal", *session.posargs)


@nox.session
def lint(session: nox.Session) -> None:
    """Check style, the direction of imports, the matrix and its page."""
    install(session, "", "lint")
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("lint-imports")
    for root in [HERE, *sorted(HERE.glob("examples/*/"))]:
        session.run("ck-matrix", "--root", os.path.relpath(root), "check")
        session.run("ck-matrix", "--root", os.path.relpath(root), "render", "--check")


@nox.session
def typecheck(session: nox.Session) -> None:
    """Run mypy, strictly, on the source."""
    install(session, "kernels,cluster", "typecheck")
    session.run("mypy", *session.posargs)


@nox.session
def bench(session: nox.Session) -> None:
    """Print each measured figure beside its baseline. Name benchmarks after `--` to run only those."""
    install_for_running(session)
    session.install(
        "-q", *LOCKED, *nox.project.dependency_groups(nox.project.load_toml("pyproject.toml"), "bench")
    )
    session.run("python", "-m", "benchmarks", *session.posargs)
