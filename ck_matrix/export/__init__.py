"""Write the matrix or a plan in the forms that other tools read.

Two formats suit any back end and live here. Drivers declare the others; see `ck_matrix.drivers`.
"""
