"""A build is not reused after a change to anything that its kernel read, declared or not."""

import importlib.util
import shutil
from dataclasses import replace

import pytest

from ck_matrix.backends.protocol import Context
from ck_matrix.backends.triton import TritonBackend
from tests.kernels.workshop import ROOT, build, cells, find, in_worker, needs_triton, new_worker, short_name

pytestmark = needs_triton

# For each way in: what the kernel's file does to get WIDTH, the file that holds it, and that file's text.
UNDECLARED = {
    "installed": ("from tuning import WIDTH", "../site/tuning.py", "WIDTH = {}"),
    "on sys.path": (
        "import sys; sys.path.append(__file__.rpartition('/')[0] + '/../lib'); from sizes import WIDTH",
        "lib/sizes.py",
        "WIDTH = {}",
    ),
    "by name": (
        "WIDTH = __import__('importlib').import_module('custom.late').WIDTH",
        "custom/late.py",
        "WIDTH = {}",
    ),
    "data": ("WIDTH = int(open(__file__.replace('.py', '.txt')).read())", "custom/squares.txt", "{}"),
}


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A folder outside the root that workers import from."""
    (tmp_path / "site").mkdir()
    monkeypatch.syspath_prepend(tmp_path / "site")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"), prepend=":")
    return tmp_path / "site"


def take_width_from(user_root, statement):
    user_root.edit("import triton\n", f"import triton\n{statement}\n")
    user_root.edit('setup.params["width"]', "WIDTH")


def built(user_root):
    return user_root.run("--build-only")[1]["single"]


@pytest.mark.parametrize("way", UNDECLARED)
def test_a_change_to_an_undeclared_file_rebuilds(user_root, site, way):
    statement, name, text = UNDECLARED[way]
    take_width_from(user_root, statement)
    file = user_root.root / name
    file.parent.mkdir(exist_ok=True)
    file.write_text(text.format(64))
    assert built(user_root)["status"] == "built"
    assert built(user_root)["cached"]
    file.write_text(text.format(3))
    assert built(user_root)["error"] == "ValueError: arange's range must be a power of 2"


def test_a_change_to_a_variable_rebuilds(user_root, monkeypatch):
    take_width_from(user_root, "import os; WIDTH = int(os.environ.get('WIDTH', 64))")
    assert built(user_root)["status"] == "built"
    assert built(user_root)["cached"]
    monkeypatch.setenv("WIDTH", "3")
    assert built(user_root)["status"] == "build-failed"


def test_a_file_that_was_missing_rebuilds_once_it_is_there(user_root):
    take_width_from(user_root, "try: WIDTH = int(open(__file__ + '.txt').read())\nexcept OSError: WIDTH = 64")
    assert built(user_root)["status"] == "built"
    assert built(user_root)["cached"]
    (user_root.root / "custom/squares.py.txt").write_text("3")
    assert built(user_root)["status"] == "build-failed"


def test_a_warm_worker_sees_an_undeclared_import_of_another_jobs_source(user_root):
    statement, name, text = UNDECLARED["by name"]
    (user_root.root / name).write_text(text.format(64))
    other = user_root.root / "custom/other.py"
    shutil.copy(user_root.root / "custom/squares.py", other)
    other.write_text(f"import custom.late\n{other.read_text()}")
    take_width_from(user_root, statement)
    job = user_root.job()
    declaring = replace(job, settings={"kernel": "custom/other.py:trial"}, sources=("custom/other.py", name))
    with new_worker() as worker:
        assert build(declaring, user_root.root, worker)[0].inputs == ()
        assert build(job, user_root.root, worker)[0].inputs == (str(user_root.root / name),)


def test_a_worker_builds_nothing_from_a_module_that_changed_after_its_import(user_root, site):
    take_width_from(user_root, "from tuning import WIDTH")
    (site / "tuning.py").write_text("WIDTH = 64")
    with new_worker() as worker:
        assert build(user_root.job(), user_root.root, worker)[1] == ""
        (site / "tuning.py").write_text("WIDTH = 3")
        assert build(user_root.job(), user_root.root, worker)[1].endswith("tuning.py changed during the run")


def test_the_bundled_kernels_read_nothing_undeclared():
    with new_worker() as worker:
        for op in ("gemm_universal", "grouped_gemm_tensorquant", "multi_reduce2d", "grouped_gemm"):
            assert build(find(op), ROOT, worker)[0].inputs == (), op


@pytest.fixture
def is_current(user_root, tmp_path):
    """Builds, and gives a function that says whether that build still holds."""

    def build_once():
        job, folder = user_root.job(), tmp_path / "build"
        folder.mkdir()
        with new_worker() as worker:
            assert worker.call(TritonBackend(Context(user_root.root)).build, job, folder).error == ""
        return lambda root=user_root.root: TritonBackend(Context(root)).is_current(job, folder)

    return build_once


def test_a_build_holds_until_a_variable_that_it_read_changes(user_root, is_current, monkeypatch, tmp_path):
    take_width_from(user_root, "import os; WIDTH = int(os.getenv('TILE_' + 'WIDTH', 64))")
    holds = is_current()
    monkeypatch.setenv("UNRELATED", "1")
    assert holds()
    assert holds(shutil.copytree(user_root.root, tmp_path / "second"))
    monkeypatch.setenv("TILE_WIDTH", "3")
    assert not holds()


def test_a_build_holds_until_an_import_would_find_another_file(user_root, is_current, site, tmp_path):
    take_width_from(user_root, "from tuning import WIDTH")
    (site / "tuning.py").write_text("WIDTH = 64")
    holds = is_current()
    assert holds()
    assert not holds(shutil.copytree(user_root.root, tmp_path / "second"))
    (site / "tuning").mkdir()
    (site / "tuning/__init__.py").write_text("WIDTH = 3")
    importlib.invalidate_caches()
    assert not holds()


def test_a_build_holds_until_a_missing_module_is_installed(user_root, is_current, site):
    take_width_from(user_root, "try: from tuning import WIDTH\nexcept ImportError: WIDTH = 64")
    holds = is_current()
    assert holds()
    (site / "tuning.py").write_text("WIDTH = 3")
    importlib.invalidate_caches()
    assert not holds()


HELPERS = """
import dataclasses
import triton
import triton.language as tl

SCALE = tl.constexpr(2)
OFFSET = tl.constexpr(5)
LIMITS = {"wide": 7}

@dataclasses.dataclass(frozen=True, slots=True)
class Tiling:
    rows: int

    @property
    def half(self):
        return self.rows // 11

@triton.constexpr_function
def limit(name):
    return LIMITS[name]

@triton.jit
def scaled(x, BIAS: tl.constexpr = 13):
    return x * SCALE + BIAS + limit("wide")

def make(shift):
    @triton.jit
    def shifted(x):
        return x + shift
    return shifted

shifted = make(tl.constexpr(17))
UNUSED = 19

@triton.jit
def kernel(x):
    return helpers.scaled(x) + helpers.OFFSET + shifted(x)

constants = {(1,): Tiling(23)}
"""


def digest_of(file):
    from ck_matrix.backends.triton.dependencies import code_digest

    spec = importlib.util.spec_from_file_location("helpers", file)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.helpers = module
    return code_digest(module.kernel, module.constants)


@pytest.mark.parametrize("old", ["(2)", "(5)", ": 7", "// 11", "= 13", "(17)", "(23)", "= 19"])
def test_the_digest_changes_with_just_the_constants_that_a_launch_reaches(tmp_path, old):
    (tmp_path / "before.py").write_text(HELPERS)
    (tmp_path / "after.py").write_text("\n" + HELPERS.replace(old, old.replace(old.strip("():/= "), "99")))
    is_same = in_worker(digest_of, tmp_path / "before.py") == in_worker(digest_of, tmp_path / "after.py")
    assert is_same == (old == "= 19")


def digests_of(jobs):
    from ck_matrix.backends.triton.arguments import signature_of
    from ck_matrix.backends.triton.dependencies import code_digest
    from ck_matrix.backends.triton.loading import describe

    digests = {}
    for job in jobs:
        for index, launch in enumerate(describe(ROOT, job, job.problems[0], "amd", 4).launches):
            digests[job.target.id, index] = code_digest(
                launch.kernel, signature_of(launch, {}, amd=True).constants
            )
    return digests


def test_the_bundled_kernels_have_the_same_digests_in_every_process():
    """Otherwise a GPU's worker would compile each of them again."""
    jobs = [find(op) for op in sorted({short_name(cell) for cell in cells()})]
    build(jobs[0])
    with new_worker() as worker:
        assert worker.call(digests_of, jobs[::-1]) == in_worker(digests_of, jobs)
