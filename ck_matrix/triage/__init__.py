"""From a run's failures to the conditions that explain them."""
