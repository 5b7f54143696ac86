"""Printing. Users' text is shown and never obeyed, and JSON stays text, so that every digit stays too.

Control characters, and those that reorder or hide text, are printed as escapes, except by `--raw` into a pipe or file.
`NO_COLOR=1` turns colour off, and `FORCE_COLOR=1` gives a pipe the terminal's form. With `--json`, a failure is
`{"error": {"reason", "message", "metadata"}}` on the error stream, and the notes `Created:`, `Skipped:` and `Replayed:`
become the fields `created_execution`, `skipped` and `replayed`.
"""

import os
import re
import sys
from collections.abc import Mapping, Sequence
from typing import TextIO

import click
import msgspec

from runvars import Origin
from runvars_sidecar.model.errors import quoted

# Controls, line separators, and the invisible characters that reorder or hide text. Joiners stay, for emoji.
_HIDDEN = "\x7f-\x9f\xad\u061c\u180e\u200b\u200e\u200f\u2028-\u202e\u2060-\u206f\ufeff\ufff9-\ufffb\ud800-\udfff"
_IN_A_LINE = re.compile(f"[\x00-\x1f{_HIDDEN}]")
_IN_LINES = re.compile(f"[\x00-\x08\x0b-\x1f{_HIDDEN}]")
_PLAIN_STEP = re.compile(r"[\w-]+")
_PLAIN_VALUE = re.compile(r"[\w@:/.+-]*")
_SHORT_ESCAPES = {"\n": "\\n", "\r": "\\r", "\t": "\\t"}

MASK = "[secret]"
"""Stands for a secret's value. It has no quotes and is not JSON, so no stored value looks like it."""


def _escape(match: re.Match[str]) -> str:
    return _SHORT_ESCAPES.get(match[0]) or f"\\u{ord(match[0]):04x}"


def visible(text: str) -> str:
    """Text for one line, with JSON's escapes for what a terminal would obey or hide. Compact JSON keeps its meaning."""
    return text if text.isprintable() else _IN_A_LINE.sub(_escape, text)


def visible_lines(text: str) -> str:
    """As `visible`, but line feeds and tabs stay."""
    return _IN_LINES.sub(_escape, text)


def for_people(stream: TextIO | None = None) -> bool:
    """Whether the stream, by default the output, gets tables and indentation."""
    return (stream or sys.stdout).isatty() or bool(os.environ.get("FORCE_COLOR"))


def in_colour(stream: TextIO | None = None) -> bool:
    """Whether the stream, by default the output, gets colour."""
    return for_people(stream) and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def raw(text: str | None) -> msgspec.Raw | None:
    """JSON text as a part of what `print_json` prints."""
    return msgspec.Raw(text) if text else None


def value_text(value_json: str | None, masked: bool) -> str:
    """A value as a field of a line: its JSON, the mask, or nothing if there is no value."""
    return MASK if value_json and masked else value_json or ""


def print_json(document: object) -> None:
    """Print a document on one line."""
    print(visible(msgspec.json.encode(document).decode()))


def print_value(value_json: str, *, unquoted: bool = False) -> None:
    """Print a value: indented for people, and otherwise on one line. An unquoted string is exact in a pipe."""
    if unquoted and value_json.startswith('"'):
        text = msgspec.json.decode(value_json, type=str)
        print(visible_lines(text) if sys.stdout.isatty() else text)
    else:
        print(visible_lines(msgspec.json.format(value_json, indent=2 if for_people() else -1)))


def note(message: str, *, label: str = "", colour: str = "yellow") -> None:
    """Tell the user something on the error stream, after whatever has been printed so far."""
    sys.stdout.flush()
    if label and in_colour(sys.stderr):
        label = click.style(label, fg=colour, bold=True)
    print(f"{label}{' ' if label else ''}{visible_lines(message)}", file=sys.stderr)


def created_execution(revision: int, replayed: bool) -> bool:
    """Whether the write that got this reply was the execution's first."""
    return revision == 1 and not replayed


def warn_created(execution: str) -> None:
    """Say that a write made its execution, since a mistyped id would otherwise look like success."""
    note(f"there was no execution {quoted(execution)}, so this made one.", label="Created:")


def confirm(what: str, revision: int, replayed: bool) -> None:
    """Say what a write did: always if it was a replay, and otherwise only to a person."""
    if replayed:
        note(f"this was already done at revision {revision}, and nothing changed now.", label="Replayed:")
    elif sys.stdout.isatty():
        note(f"{visible(what)} (revision {revision})")


def part_text(name: str, path: Sequence[str | int] = ()) -> str:
    """A variable or a part of one, as in `sent["a@example.com"].0`. No two parts are written alike."""
    return (_json_string(name) if '"' in name else name) + path_text(path)


def path_text(path: Sequence[str | int]) -> str:
    """The way into a value, to follow its variable's name. A step that is not a plain word or number is quoted."""
    return "".join(f".{step}" if _PLAIN_STEP.fullmatch(step) else f"[{_json_string(step)}]" for step in map(str, path))


def _json_string(text: str) -> str:
    return msgspec.json.encode(text).decode()


def counted(count: int, thing: str) -> str:
    """A number of things, as in `1 execution` or `2,000 executions`."""
    return f"{count:,} {thing}{'s' * (count != 1)}"


def labels_text(labels: Mapping[str, str]) -> str:
    """Labels for people, as in `order=8841 city="New York"`. A value that could pass for another label is quoted."""
    return " ".join(
        f"{key}={value if _PLAIN_VALUE.fullmatch(value) else _json_string(value)}"
        for key, value in sorted(labels.items())
    )


def origin_text(origin: Origin | None) -> str:
    """What an execution is a copy of, or nothing."""
    if origin is None:
        return ""
    how = "imported" if origin.imported else "forked"
    return f"{how} from {quoted(origin.execution, 256)} at revision {origin.revision}"


def scope_text(scope: Sequence[str]) -> str:
    """A scope as --scope takes it."""
    if scope and (scope[0].startswith("[") or any("/" in segment for segment in scope)):
        return msgspec.json.encode(list(scope)).decode()
    return "/".join(scope)
