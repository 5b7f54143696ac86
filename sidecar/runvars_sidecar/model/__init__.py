"""Values, names, scopes, limits and errors. Nothing here does I/O."""
