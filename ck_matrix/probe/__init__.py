"""Check claims both ways: try the cells that the matrix turns off or lacks, and those that it claims."""
