"""Tells JSON with a slip in it from text that was never meant as JSON, and says what the slip is."""

import re
import unicodedata
from typing import NamedTuple

import msgspec

from runvars_sidecar.model.invisible import INVISIBLE

_INVISIBLE = re.compile(INVISIBLE)
# The start of an object or array, also as it looks once a shell has eaten its quotes: {a:1} and [a,b].
_OBJECT = re.compile(r"""\s*+\{\s*+(["'“‘\\]|/[/*]|[\w.-]++\s*+:|$)""")  # noqa: RUF001
_ARRAY = re.compile(
    r"""\s*+\[\s*+(
        ["'“‘\\\[{] | (-?[0-9.]++|true|false|null)\s*+(,|$) | $
        | [^\],]*+,(?!\s)[^\]]*+\]\s*+$ | ([^\],\s]*+\s*+,\s*+)++[^\],\s]*+\s*+\]\s*+$
    )""",  # noqa: RUF001
    re.VERBOSE,
)
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*+"?|[\[\]]', re.DOTALL)
_WORDS_FOLLOW = re.compile(r":?\s+\w")
_CAUSES = (
    (re.compile("'"), "its strings need double quotes"),
    (re.compile("[“”‘’]"), "it has curly quotes, where JSON needs straight ones"),  # noqa: RUF001
    (re.compile(r"/[/*]|#"), "JSON has no comments"),
    (re.compile(r"(True|False|None)\b"), "JSON writes true, false and null"),
)


class Slip(NamedTuple):
    """`cause` goes on from "It looks like JSON, but". `offset` counts characters."""

    cause: str
    offset: int


def starts_as_json(text: str) -> bool:
    """Whether the text is plainly meant as an object or an array, unlike `[1, 2] are missing` or `[5 sent, 2 lost]`."""
    text = _INVISIBLE.sub(" ", text)
    if not _ARRAY.match(text):
        return bool(_OBJECT.match(text))
    depth = 0
    for mark in _STRING_OR_BRACKET.finditer(text):
        depth += (mark[0] == "[") - (mark[0] == "]")
        if not depth:
            return not _WORDS_FOLLOW.match(text, mark.end())
    return True


def slip_in(text: str) -> Slip | None:
    """What is wrong with text that is plainly meant as JSON. None if it is JSON, or is not meant to be."""
    fault = first_fault(text)
    if fault is None or starts_as_json(text):
        return fault
    visible = _INVISIBLE.sub(" ", text)
    return fault if visible.lstrip().startswith(("[", "{")) and first_fault(visible) is None else None


def first_fault(text: str) -> Slip | None:
    """Why text is not one JSON value, or None if it is."""
    try:
        msgspec.json.decode(text, type=msgspec.Raw)
    except msgspec.DecodeError as error:
        return explained(error, text)
    except RecursionError:
        return Slip("it is nested too deeply", 0)
    return None


def explained(error: Exception, text: str) -> Slip:
    """What msgspec found wrong with the text, in words for whoever typed it."""
    malformed = re.fullmatch(r"JSON is malformed: (.*) \(byte ([0-9]+)\)", str(error))
    if malformed is None:
        ends_early = "it ends early" if text.strip() else "it is empty"
        return Slip(ends_early if "truncated" in str(error) else str(error), len(text))
    cause, offset = malformed[1], len(text.encode()[: int(malformed[2])].decode(errors="ignore"))
    if cause.startswith("trailing comma"):
        return Slip("it has a comma after its last item", text.rfind(",", 0, offset))
    offset -= cause == "trailing characters"
    # msgspec may have read a little way into what it could not take.
    for at in range(offset, max(offset - 2, -1), -1):
        if invisible := _INVISIBLE.match(text, at):
            name = (
                "byte order mark" if invisible[0] == "\ufeff" else unicodedata.name(invisible[0], "control character")
            )
            return Slip(f"it has an invisible {name.lower()}", at)
        for pattern, known in _CAUSES:
            if pattern.match(text, at):
                return Slip(known, at)
    is_a_key = cause in ("expected '\"'", "object keys must be strings")
    return Slip("its keys need double quotes" if is_a_key else f"it is malformed: {cause}", offset)
