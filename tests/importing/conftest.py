import pytest

from ck_matrix.importing import import_page


@pytest.fixture
def read(tmp_path):
    """Import `content` from a file called `name`."""

    def read_page(content, name="page", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return import_page(path, **options)

    return read_page
