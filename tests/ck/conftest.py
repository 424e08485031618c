from tests.standin.fixtures import ck, matrix

__all__ = ["ck", "matrix"]
