"""The commands that look at executions. They are observers, so they renew no lifetime."""
