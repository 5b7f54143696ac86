"""Real servers for tests and benchmarks, each started on loopback and stopped by its own process id."""
