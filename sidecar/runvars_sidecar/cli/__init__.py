"""The `runvars` command."""
