import pytest

from tests.helpers import REPO

ROOTS = pytest.mark.parametrize("root", sorted((REPO / "examples").iterdir()), ids=lambda root: root.name)


@ROOTS
def test_check_finds_nothing(cli, root):
    done = cli("check", root=root)
    assert (done.exit_code, done.output) == (0, "0 errors, 0 warnings.\n")


@ROOTS
def test_the_page_is_current(cli, root):
    assert cli("render", "--check", root=root).exit_code == 0


def test_the_package_knows_nothing_of_the_examples():
    source = "".join(path.read_text("utf-8") for path in (REPO / "ck_matrix").rglob("*.py")).lower()
    assert [word for word in ("inner_product", "ukernel", "mmt4d", "iree_", "v_dot") if word in source] == []
