"""What Redis holds: its keys, the stored form of values, and events."""
