"""Commits that change the tiny root's kernel."""

from tests.helpers import REPO, commit_all, git

NORM = "command:norm:single:lanes=2,unroll=1"
SUM = "command:sum:forward:single:lanes=4,unroll=1"
WRONG = 'echo "mismatch at 3"; exit 1'
CRASH = 'echo "out of memory"; exit 3'


def commit_kernel(root, build=":", run=":"):
    """Commit the original kernel with this shell code in its two steps."""
    text = (REPO / "tests/roots/tiny/kernel.sh").read_text()
    text = text.replace(": BUILD-FAULT", build).replace(": RUN-FAULT", run)
    number = git(root, "rev-list", "--all", "--count")  # so that no commit is empty
    (root / "kernel.sh").write_text(f"{text}# {number}")
    return commit_all(root)


def only(pattern, code):
    return f"case $id in {pattern}) {code};; esac"


def takes(milliseconds):
    return f'echo correct; echo "took {milliseconds} ms"; exit'


def every_other_time(counter, code):
    """Starts with doing it."""
    return f"if [ -e {counter} ]; then rm {counter}; else touch {counter}; {code}; fi"


def state_of(root):
    """Every file of the working tree and of the repository, with its content."""
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}
