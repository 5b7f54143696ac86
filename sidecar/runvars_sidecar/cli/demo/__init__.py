"""`runvars demo`: an order batch on a sidecar, workers and a span receiver that it starts itself."""
