"""From a root's files to the model. Nothing here runs anything that the files name."""
