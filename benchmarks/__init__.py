"""Benchmarks on real servers: `python -m benchmarks --help`. docs/performance.md has the method."""
