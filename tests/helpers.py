"""Small tools that many tests share."""

import json
import subprocess
from pathlib import Path

import yaml

REPO = Path(__file__).parents[1]


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new, 1))


def plant(root, step, code):
    """Put shell code into the tiny root's build or run step."""
    edit(root / "kernel.sh", f": {step.upper()}-FAULT", code)


def write_root(root, **sections):
    (root / "matrix").mkdir(parents=True, exist_ok=True)
    (root / "matrix" / "matrix.yaml").write_text(yaml.safe_dump({"format": 1, **sections}, sort_keys=False))
    return root


def add(root, text, name="extra.yaml"):
    (root / "matrix" / name).write_text(f"format: 1\n{text}\n")


def results_of(folder):
    return json.loads((folder / "results.json").read_text())["results"]


def git(root, *words):
    settings = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    return subprocess.run(
        ["git", "-C", root, *settings, *words], check=True, capture_output=True, text=True
    ).stdout


def commit_all(root):
    if not (root / ".git").exists():
        git(root, "init", "-qb", "main")
    git(root, "add", "-A")
    git(root, "commit", "-qm", "A change")
    return git(root, "rev-parse", "HEAD").strip()
