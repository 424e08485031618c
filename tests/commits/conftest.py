import pytest

from tests.helpers import commit_all


@pytest.fixture
def repository(tiny):
    """The tiny root, with one commit on `main`."""
    (tiny / ".gitignore").write_text("reports/\nbuild/\n")
    commit_all(tiny)
    return tiny
