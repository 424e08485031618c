"""Measurements, each beside a baseline from the same run. `nox -s bench` prints them."""
