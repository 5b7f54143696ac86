"""Connecting to Redis: its URL, its topology, and what a server says of itself."""
