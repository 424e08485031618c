"""From an existing table to a root."""

from ck_matrix.importing.page import Imported, import_page, matrix_of_page

__all__ = ["Imported", "import_page", "matrix_of_page"]
