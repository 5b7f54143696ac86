"""The version of both Python packages."""

__version__ = "0.1.0"
