"""From the model to cells, valid targets and jobs."""
