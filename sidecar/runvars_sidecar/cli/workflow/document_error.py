"""What keeps a document from being read or run."""


class DocumentError(Exception):
    """A fault in a document, at a line that counts from 1."""

    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line

    @classmethod
    def at(cls, source: str, offset: int, message: str) -> "DocumentError":
        """The fault on the line that has this offset."""
        return cls(source.count("\n", 0, offset) + 1, message)
