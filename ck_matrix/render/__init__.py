"""From the matrix to pages."""
