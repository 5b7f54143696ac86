"""The inspector's tests. They are a package so that their shared browser closes after the last one."""
