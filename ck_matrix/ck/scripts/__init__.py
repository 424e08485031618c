"""Programs for the checkout's Python, which may be old and lack ck-matrix. They import none of it."""
