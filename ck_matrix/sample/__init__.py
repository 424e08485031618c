"""From valid targets to a plan. Nothing is stored: the matrix and the date fix every choice."""
