"""Opening executions that an earlier release stored."""
