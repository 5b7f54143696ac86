"""A file of credentials, which may be replaced while the sidecar runs."""

import logging
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from runvars_sidecar.model.errors import StartupError

log = logging.getLogger(__name__)

_EVERY = 1.0
_COMMENT = re.compile(r"(?:^|\s)#")

_T = TypeVar("_T")


class CredentialFile(Protocol):
    def problem(self) -> str:
        """What is wrong with the file, if anything, and what is used instead."""


class Line(NamedTuple):
    """`text` is not empty, and has no spaces around it. In it, U+FFFD stands for bytes that are not UTF-8."""

    number: int
    text: str
    comment: str


class BadLines(ValueError):
    """Some lines can't be used. `rest` is what the others give, which takes effect if the sidecar is running."""

    def __init__(self, cause: str, rest: Any) -> None:
        super().__init__(cause)
        self.rest = rest


class RereadFile(Generic[_T]):
    """`parse` raises a ValueError that quotes nothing from the file, which at the start is a StartupError.

    Later, it is the file's `problem` until that is mended, and the last contents stay unless it is BadLines.
    """

    def __init__(self, path: Path, what: str, parse: Callable[[list[Line]], _T]) -> None:
        self._path, self._what, self._parse = path, what, parse
        self._read_at, self._was_blank, self._problem = time.monotonic(), False, ""
        try:
            self._contents = parse(_lines(self._text()))
        except (OSError, ValueError) as error:
            raise StartupError(f"The {what} {path} cannot be used: {_cause(error)}.") from None

    def contents(self) -> _T:
        """As they were at most a second ago."""
        if time.monotonic() - self._read_at > _EVERY:
            self._reread()
        return self._contents

    def problem(self) -> str:
        """What is wrong with the file, if anything, and what is used instead."""
        self.contents()
        return self._problem

    def _text(self) -> str:
        # Files that were joined may each have brought a byte order mark.
        return self._path.read_text("utf-8", "replace").replace("\ufeff", "")

    def _reread(self) -> None:
        self._read_at = time.monotonic()
        try:
            text = self._text()
            was_blank, self._was_blank = self._was_blank, not text.strip()
            if self._was_blank and not was_blank:
                return  # A file is blank for a moment while it is written again.
            self._contents, self._problem = self._parse(_lines(text)), ""
        except BadLines as error:
            self._contents = error.rest
            self._note("has a fault, so only its good lines count", error)
        except (OSError, ValueError) as error:
            self._note("cannot be used, so its last contents stay", error)

    def _note(self, outcome: str, error: Exception) -> None:
        before, self._problem = self._problem, f"the {self._what} {self._path} {outcome}: {_cause(error)}"
        if self._problem != before:
            log.warning(f"the {self._what} {outcome}", extra={"cause": _cause(error)})


def _lines(text: str) -> list[Line]:
    """A comment begins with a `#` at the start of a line or after a space."""
    lines = []
    for number, line in enumerate(text.split("\n"), 1):
        content, *comment = _COMMENT.split(line, maxsplit=1)
        if content.strip():
            lines.append(Line(number, content.strip(), "".join(comment)))
    return lines


def _cause(error: Exception) -> str:
    return (error.strerror or "") if isinstance(error, OSError) else str(error)
