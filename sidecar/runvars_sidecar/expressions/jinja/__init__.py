"""Jinja expressions and statements. Jinja2 parses them, and `compiler` turns its tree into functions."""
