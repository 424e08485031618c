"""`python -m ck_matrix`."""

from ck_matrix.cli import main

main(prog_name="ck-matrix")
