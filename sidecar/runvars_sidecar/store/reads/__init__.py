"""Reading: values, snapshots, history, the past and descriptions of executions."""
