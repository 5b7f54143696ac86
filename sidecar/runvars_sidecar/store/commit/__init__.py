"""Group commit: lanes of commands for each execution, and a link to each primary."""
