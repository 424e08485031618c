import library
import pytest


@pytest.fixture(params=["rows", "columns"])
def order(request):
    return request.param


@pytest.mark.parametrize("shape", [(1, 8), (4, 33), (7, 128)])
@pytest.mark.parametrize("dtype", [int, float])
def test_twice(shape, dtype, order):
    assert library.reverse(library.reverse(shape)) == shape


@pytest.mark.slow
def test_empty():
    assert library.reverse(()) == ()
