import library
import pytest


@pytest.mark.parametrize("size", [1, 2, 3, 17, 100])
@pytest.mark.parametrize("factor", [0, 1, -2])
@pytest.mark.parametrize(("dtype", "atol"), [(int, 0), (float, 1e-6)])
def test_values(size, factor, dtype, atol):
    assert abs(sum(library.scale(size, factor, dtype)) - size * factor) <= atol
