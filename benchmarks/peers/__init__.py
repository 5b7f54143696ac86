"""The sidecars that runvars is compared with."""
