"""From a plan to results: build, run and judge each target, here or on a cluster."""
