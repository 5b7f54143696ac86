"""Finds the invisible spaces that YAML would take for text, where its syntax has a plain one."""

import re
import unicodedata

from runvars_sidecar.cli.workflow.document_error import DocumentError
from runvars_sidecar.model.invisible import INVISIBLE_SPACE

_AT_AN_EDGE = re.compile(rf"(?m)^[ \t]*+{INVISIBLE_SPACE}|{INVISIBLE_SPACE}(?=[ \t]*+$|# )")
_AFTER_A_DASH_OR_KEY = re.compile(rf"(?:-|[^:\n]*[^:\s]:){INVISIBLE_SPACE}")
_AT_A_LINES_START = re.compile(rf"[- ]*+(?:[^:#\n]++: *+[|>]?[-+]?)?{INVISIBLE_SPACE}")
_LINE = re.compile(r"(?m)^(?! *+(?:#|$))")


def check_spaces(source: str, start: int, end: int, *, follows_its_key: bool) -> None:
    """Refuse unquoted text with an invisible space where YAML's syntax has a plain one. Between words, it is text."""
    text = source[start:end]
    found = None if follows_its_key else _AFTER_A_DASH_OR_KEY.match(text)
    if found := found or _AT_AN_EDGE.search(text):
        raise _misplaced(source, start + found.end() - 1)


def space_behind_error(source: str, start: int, at: int) -> DocumentError | None:
    """The invisible space that made the parser fail at `at`, in something that it had been reading since `start`."""
    if re.match(INVISIBLE_SPACE, source[at : at + 1]):
        return _misplaced(source, at)
    last_two_lines = [line.start() for line in _LINE.finditer(source, 0, at + 1)][-2:]
    for line in (*last_two_lines, source.rfind("\n", 0, start) + 1):
        if found := _AT_A_LINES_START.match(source, line):
            return _misplaced(source, found.end() - 1)
    return None


def name_of(space: str) -> str:
    """As in `no-break space (U+00A0)`."""
    return f"{unicodedata.name(space).lower()} (U+{ord(space):04X})"


def _misplaced(source: str, at: int) -> DocumentError:
    column = at - source.rfind("\n", 0, at)
    return DocumentError.at(
        source,
        at,
        f"Column {column} has an invisible {name_of(source[at])}, which YAML takes for text; "
        "use a plain space, or put quotes around text that needs it.",
    )
