"""The ways in: each door turns its bytes into calls, and their replies into its bytes."""
