"""A value's stored form, which lua/lines.lua describes: plain JSON, or a bracket and one line per element."""

import msgspec

from runvars_sidecar.model import values

_BLOCK, _SHORT_VALUE, _SMALL_BLOCK = 128, 256, 8192
_encode = msgspec.json.Encoder().encode

Stored = tuple[str, str, int, int, list[str]]
"""The last block's text, the kind, the JSON's size, the number of lines, and the other fields as name, text, ..."""


def stored(value: str) -> Stored:
    """Compact JSON in the form that a Set sends. It stays as it is until something needs it in lines."""
    if value in ("[]", "{}"):
        return "", value[0], 2, 0, []
    if value[0] == "{":
        values.raw_members(value)  # A repeated key must be refused now, not when it is split.
    return value, "", 0, 0, []


def split(value: str) -> Stored:
    """An array or object as lines."""
    kind = value[0]
    lines = _lines(value)
    parts: list[str] = []
    size, text = 2 - bool(lines), ""
    for start in range(0, len(lines) + 1, _BLOCK):
        if start:
            parts += (f"b{start // _BLOCK - 1}", text)
        block = b"\n".join([b"", *lines[start : start + _BLOCK]])
        size += len(block)
        text = block.decode()
        if len(block) > _SMALL_BLOCK:
            text = _without_long_values(text, start, parts)
    return text, kind, size, len(lines), parts


def _lines(value: str) -> list[bytes] | list[msgspec.Raw]:
    if value[0] == "[":
        return values.raw_elements(value)
    return [b"%b\t%b" % (_encode(key), member) for key, member in values.raw_members(value).items()]


def _without_long_values(block: str, first_line: int, parts: list[str]) -> str:
    lines = block.split("\n")
    for i, line in enumerate(lines):
        value_start = line.find("\t") + 1
        if len(line) - value_start > _SHORT_VALUE:
            parts += (f"l{first_line + i}", line[value_start:])
            lines[i] = f"{line[:value_start]}\x01{first_line + i}"
    return "\n".join(lines)


def patch(value: str) -> tuple[str, int]:
    """An object's lines as a Merge sends them, and their number."""
    lines = _lines(value)
    return b"\n".join([b"", *lines]).decode(), len(lines)


def member_lead(key: str) -> str:
    """How the line of an object's key begins."""
    return f"\n{values.string(key)}\t"


def joined(text: str | list[str]) -> str:
    """A value that the script may have given in pieces."""
    return text if isinstance(text, str) else "".join(text)


def is_in_lines(text: str) -> bool:
    """Whether a stored value is in lines, and so whether the script could narrow it to what was wanted."""
    return text[:2] in ("[\n", "{\n", "[", "{")


def as_json(value: str | list[str]) -> str:
    """The JSON for a stored value."""
    text = joined(value)
    if not is_in_lines(text):
        return text
    if text[0] == "[":
        return "[" + text[2:].replace("\n", ",") + "]"
    return "{" + text[2:].replace("\n", ",").replace("\t", ":") + "}"


def lines_of(text: str) -> list[str]:
    """A stored array's or object's kind, followed by its lines."""
    if is_in_lines(text):
        return text.split("\n")
    return [text[0], *(str(line, "utf-8") for line in _lines(text))]
