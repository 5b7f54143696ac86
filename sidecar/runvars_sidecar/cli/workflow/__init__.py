"""`runvars run`: the set tasks of a workflow document."""
