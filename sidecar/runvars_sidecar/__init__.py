"""The runvars sidecar and its command line."""
