"""From a root's files to the model. Nothing here runs anything that the files name.

`matrix.load_matrix` lists the steps. `document` parses a file into text that knows its line, `validate`
checks that against `schema`, and each remaining module reads some sections into `model` objects.
"""
