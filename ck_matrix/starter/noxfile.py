"""Sessions over ck-matrix, which must be installed beside nox or be on the PATH.

Arguments after `--` reach the command: nox -s daily_sample -- --op sum
"""

import importlib.util
import sys

import nox

nox.options.default_venv_backend = "none"
nox.options.sessions = ["check"]

TOOL = [sys.executable, "-m", "ck_matrix"] if importlib.util.find_spec("ck_matrix") else ["ck-matrix"]


@nox.session
def check(session: nox.Session) -> None:
    """Lint the matrix, and fail if its page is stale."""
    session.run(*TOOL, "check", *session.posargs)
    session.run(*TOOL, "render", "--check")


@nox.session
def daily_sample(session: nox.Session) -> None:
    """Build and run today's sample."""
    session.run(*TOOL, "daily", *session.posargs)


@nox.session
def smoke(session: nox.Session) -> None:
    """Build and run one target in every supported cell."""
    session.run(*TOOL, "daily", "--tier", "smoke", *session.posargs)


@nox.session
def render(session: nox.Session) -> None:
    """Write the support matrix as a page."""
    session.run(*TOOL, "render", *session.posargs)


@nox.session
def coverage_diff(session: nox.Session) -> None:
    """Show what the working tree does to coverage."""
    session.run(*TOOL, "diff", *session.posargs)
