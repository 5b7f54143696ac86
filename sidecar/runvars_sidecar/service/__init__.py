"""What each call means, and the two doors to it: unary RPCs and the Pipeline stream."""
