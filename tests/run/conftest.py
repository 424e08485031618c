import pytest

from tests.run.processes import Processes


@pytest.fixture
def processes():
    with Processes() as started:
        yield started


@pytest.fixture
def plan(cli, tiny):
    """Twelve targets of the tiny root."""
    cli("sample", "--date", "2027-01-02", "--out", tiny / "plan.json", root=tiny)
    return tiny / "plan.json"


@pytest.fixture
def root(tmp_path):
    """Where a test writes its root. Whatever the test leaves beside it is no part of the code."""
    return tmp_path / "root"


@pytest.fixture
def night(tmp_path):
    """Where `run_all` puts a run."""
    return tmp_path / "night"
