"""Reading: values, snapshots, history, the past and the list of executions."""
