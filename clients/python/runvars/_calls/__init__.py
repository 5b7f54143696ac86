"""Every call that is made on an execution, written once as a coroutine. `_blocking` runs the same code with no loop."""
