"""A value's stored form, which lua/lines.lua describes: a scalar's JSON, or a bracket and one line per element."""

import msgspec

from runvars_sidecar.model import values

_BLOCK, _SHORT_VALUE, _SMALL_BLOCK = 128, 256, 8192
_encode = msgspec.json.Encoder().encode

Stored = tuple[str, str, int, int, list[str]]
"""The last block's text, the kind, the JSON's size, the number of lines, and the other fields as name, text, ..."""


def stored(value: str) -> Stored:
    """Compact JSON in the form that a Set sends."""
    kind = value[0]
    if kind == "[":
        lines: list[bytes] | list[msgspec.Raw] = values.raw_elements(value)
    elif kind == "{":
        lines = _member_lines(value)
    else:
        return value, "", 0, 0, []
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


def _member_lines(value: str) -> list[bytes]:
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
    lines = _member_lines(value)
    return b"\n".join([b"", *lines]).decode(), len(lines)


def member_lead(key: str) -> str:
    """How the line of an object's key begins."""
    return f"\n{values.string(key)}\t"


def as_json(text: str) -> str:
    """The JSON for a scalar, or for a kind followed by lines."""
    if text.startswith("["):
        return "[" + text[2:].replace("\n", ",") + "]"
    if text.startswith("{"):
        return "{" + text[2:].replace("\n", ",").replace("\t", ":") + "}"
    return text
