"""The process: settings, listeners, the private Redis, and starting and stopping in order."""
