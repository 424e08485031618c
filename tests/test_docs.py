"""Runs the docs' examples.

A `sh` or `python` block is run. A block whose first line is a comment that names a file is saved there.
Each line of a `text` block must be in the output so far. A `shell` block needs what a test cannot have.
"""

import os
import re
import shlex
import subprocess
import sys

import click
import pytest
from markdown_it import MarkdownIt

from ck_matrix.cli import main
from tests.helpers import REPO, commit_all

PAGES = [*REPO.glob("*.md"), *REPO.glob("docs/*.md"), *REPO.glob("examples/*/README.md")]
SESSIONS = {"daily_sample": "daily", "smoke": "daily", "render": "render", "coverage_diff": "diff"}
IN_AN_EMPTY_FOLDER = [
    "matrix",
    "importing",
    "backends",
    "shared-builds",
    "triage",
    "bisect",
    "compare",
    "suites",
]
IN_THE_BUNDLED_ROOT = ["rules", "sampling", "review", "pull-requests", "nightly", "api", "pages"]


def blocks(page):
    """The language and the content of each fenced block."""
    tokens = MarkdownIt().parse(page.read_text("utf-8"))
    return [(token.info, token.content) for token in tokens if token.type == "fence"]


@pytest.mark.parametrize("name", IN_AN_EMPTY_FOLDER + IN_THE_BUNDLED_ROOT)
def test_the_examples_work_as_written(name, bundled, tmp_path):
    folder = bundled if name in IN_THE_BUNDLED_ROOT else tmp_path / "empty"
    commit_all(bundled)
    # The examples call `ck-matrix`, which must be this checkout's.
    program = tmp_path / "bin" / "ck-matrix"
    program.parent.mkdir()
    program.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m ck_matrix "$@"\n')
    program.chmod(0o755)
    environment = os.environ | {"PATH": f"{program.parent}:{os.environ['PATH']}"}

    def run(*command):
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return (done.stdout + done.stderr).splitlines()

    output = []
    for kind, content in blocks(REPO / "docs" / f"{name}.md"):
        if file := re.match(r"# (\S+\.\w+)\n", content):
            (folder / file[1]).parent.mkdir(parents=True, exist_ok=True)
            (folder / file[1]).write_text(content)
        elif kind in ("sh", "python"):
            output += run(*(["sh", "-e"] if kind == "sh" else [sys.executable]), "-c", content)
        elif kind == "text":
            assert set(content.splitlines()) <= set(output), output
    run(program, "check")  # the page's files must add up to a sound matrix


def commands(page):
    """The arguments of each `ck-matrix` command in the page, also of those behind a nox session."""
    for kind, content in blocks(page):
        if kind not in ("sh", "shell", "console"):
            continue
        for line in content.replace("\\\n", "").splitlines():
            if match := re.search(r"(?:^|^\$ |&& )ck-matrix (?:--root \S+ )?([^|>]*)", line):
                yield shlex.split(match[1], comments=True)
            elif (match := re.search(r"nox -s (\w+)(?: -- (.*))?", line)) and match[1] in SESSIONS:
                yield [SESSIONS[match[1]], *shlex.split(match[2] or "", comments=True)]


def test_every_command_of_every_page_parses():
    found = []
    for page in PAGES:
        found += commands(page)
    assert len(found) > 30
    for name, *words in found:
        main.get_command(click.Context(main), name).make_context(name, words)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(REPO)))
def test_links_lead_somewhere(page):
    outside_code = re.sub(r"`[^`\n]*`", "", page.read_text("utf-8"))
    for path, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", outside_code):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
