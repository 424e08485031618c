"""From results to the files that people and CI systems read."""
