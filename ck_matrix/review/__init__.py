"""What reviewers ask of a matrix: is it sound, what changed, and why. Nothing that it names is run."""
