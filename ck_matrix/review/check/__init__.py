"""Lint: what loads, and is still likely to be a mistake."""
