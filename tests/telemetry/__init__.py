"""Spans, metrics, logs and the admin port."""
