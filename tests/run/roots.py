"""The smallest roots that can be run: one op, whose kernel is a shell script."""

from ck_matrix import Project, RunOptions
from tests.helpers import write_root

CHIPS = {"chip": {"device": True, "values": {"gfx942": {"label": 942}, "gfx950": {"label": 950}}}}


def script_root(folder, script="exit 0", *, targets=1, chips=False, space=None, top=None, **settings):
    """The script gets the parameter `n` as $1 and the size as $2. `top` and `space` add to the matrix."""
    axes = CHIPS if chips else {"dtype": {"values": ["fp32"]}}
    kernel = {"ops": ["k"], "params": {"n": list(range(1, targets + 1))}, "sources": ["k.sh"]}
    kernel |= {"problems": [{"sizes": {"size": 8}}], **(space or {})}
    write_root(
        folder,
        axes=axes,
        ops={"k": {name: list(axis["values"]) for name, axis in axes.items()}},
        backends={"command": {"settings": {"run": ["sh", "k.sh", "{n}", "{size}"], **settings}}},
        spaces={"kernel": kernel},
        **(top or {}),
    )
    (folder / "k.sh").write_text(f"{script}\n")
    return folder


def run_all(root, out=None, settings=None, **options):
    """Into `out`, which unless given is the folder `night` beside the root."""
    project = Project.open(root)
    options = RunOptions(settings or {}, **{"jobs": 1, "record": False, **options})
    return project.run(project.sample("weekly"), out or root.parent / "night", options)


def cut_journal(folder, results):
    """Leave the folder as `kill -9` would have, after so many results."""
    journal = folder / "journal.jsonl"
    journal.write_text("".join(journal.read_text().splitlines(keepends=True)[: 1 + results]))
    for name in ("results.json", "junit.xml", "summary.md", "report.html"):
        (folder / name).unlink()
