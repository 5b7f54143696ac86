"""YAML 1.2 or JSON, read by the core schema into nodes that know their line and keep every digit.

ruamel.yaml does the parsing. Its loaders would round `1.10`, make dates and read `1_000` as a number, so the
nodes are built from its events.
"""

import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import Reader, ReaderError

from runvars_sidecar.cli.workflow.document_error import DocumentError
from runvars_sidecar.cli.workflow.invisible_spaces import check_spaces, space_behind_error
from runvars_sidecar.cli.workflow.misread_programs import check_program, looks_like_jq, program_behind_error
from runvars_sidecar.model import values
from runvars_sidecar.model.errors import quoted
from runvars_sidecar.model.limits import MIB, byte_size

_MOST_ALIASED = 8 * MIB
_DEEPEST = 200
_LONGEST_NUMBER = 1000
_TAG = "tag:yaml.org,2002:"
_CORE_SCHEMA = {
    "null": re.compile("null|Null|NULL|~|"),
    "bool": re.compile("true|True|TRUE|false|False|FALSE"),
    "int": re.compile("[-+]?[0-9]+|0o[0-7]+|0x[0-9a-fA-F]+"),
    "float": re.compile(r"[-+]?((\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?|\.(inf|Inf|INF))|\.(nan|NaN|NAN)"),
    "str": re.compile(".*", re.DOTALL),
}
_DECIMAL = re.compile(r"\+?(-?)0*([0-9]*)(\.[0-9]*)?(.*)")


@dataclass(frozen=True, slots=True)
class Node:
    """A map, a list or a scalar's text. The line of a map's member is that of its key."""

    kind: str
    content: "str | list[Node] | dict[str, Node]"
    line: int
    size: int = 1
    depth: int = 0
    looks_like_jq: bool = False
    """Whether it is a `{ }` or `[ ]` that may have been meant as a program."""

    def json(self) -> str:
        """The value as compact JSON. Raises DocumentError for a number that JSON cannot hold."""
        if isinstance(self.content, dict):
            return values.object_of({key: member.json() for key, member in self.content.items()})
        if isinstance(self.content, list):
            return "[" + ",".join([element.json() for element in self.content]) + "]"
        if self.kind in ("str", "merge"):
            return values.string(self.content)
        if self.kind in ("int", "float"):
            return _number(self.content, self.line)
        return "null" if self.kind == "null" else self.content.lower()


def _number(text: str, line: int) -> str:
    decimal = _DECIMAL.fullmatch(text)
    if decimal and len(text) <= _LONGEST_NUMBER and text[-3:].lower() not in ("inf", "nan"):
        sign, whole, fraction, exponent = decimal.groups("")
        number = f"{sign}{whole or 0}{'.0' if fraction == '.' else fraction}{exponent}"
        if text.startswith(("0o", "0x")):
            number = str(int(text, 0))
        if math.isfinite(float(number)):
            return number
    raise DocumentError(line, f"{quoted(text)} is not a number that a variable can hold; quote it to make it text.")


class _Reader(Reader):
    # The scanner takes the last three for line breaks, as YAML 1.1 did, and so would change text that has them.
    NON_PRINTABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ufffe\uffff\x85\u2028\u2029]")  # type: ignore[assignment]


def read_yaml(data: bytes, *, is_json: bool = False) -> Node:
    """The one document in a file. In JSON, a bare word such as `NaN` is a fault and not text. Raises DocumentError."""
    source = _decoded(data)
    yaml = YAML(typ="safe", pure=True)
    yaml.Reader = _Reader
    try:
        return _Builder(source, yaml.parse(source), is_json).document()
    except MarkedYAMLError as error:
        raise _malformed(error, source) from None
    except ReaderError as error:
        message = f"This has a control character; remove it, or write it as \\u{error.character:04x} in double quotes."
        raise DocumentError.at(source, error.position, message) from None
    except (AssertionError, OverflowError, ValueError) as error:  # From an unknown %YAML version or a wild escape.
        raise DocumentError(1, f"The file is not valid YAML 1.2: {error}.") from None


def _decoded(data: bytes) -> str:
    try:
        return re.sub("\r\n?", "\n", data.decode(json.detect_encoding(data)))
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise DocumentError(line, "This is not UTF-8; save the file as UTF-8.") from None


def _malformed(error: MarkedYAMLError, source: str) -> DocumentError:
    mark = error.problem_mark or error.context_mark
    start = (error.context_mark or mark).index
    if cause := space_behind_error(source, start, mark.index) or program_behind_error(source, mark.index):
        return cause
    message = f"This is not valid YAML or JSON: {error.problem or error.context}"
    if error.context_mark and error.context_mark.line != mark.line:
        message += f", {error.context} from line {error.context_mark.line + 1}"
    text = "".join(source.split("\n")[mark.line : mark.line + 1])
    if text.strip():
        message += f", in {quoted(text.strip(' '), 60)}"
    if "\t" in text:
        message += "; indent with spaces and not tabs"
    elif re.search(r'"\$\{.*(\\\(|".*")', text):
        message += "; a program that has strings needs single quotes around it, or a `|` block"
    return DocumentError(mark.line + 1, message + ".")


class _Builder:
    def __init__(self, source: str, stream: Iterator[events.Event], is_json: bool) -> None:
        self._source = source
        self._is_json = is_json
        self._events = stream
        self._anchors: dict[str, Node] = {}
        self._aliased = 0

    def document(self) -> Node:
        found = None
        for event in self._events:
            if not isinstance(event, events.DocumentStartEvent):
                continue
            if event.version and event.version != (1, 2):
                raise DocumentError(_line(event), "Only YAML 1.2 is read; remove the %YAML directive.")
            node = self._node(next(self._events), 0)
            if node.content == "":
                continue
            if found:
                raise DocumentError(_line(event), "A second document starts here; give each a file of its own.")
            found = node
        if not found:
            raise DocumentError(1, "The file is empty.")
        return found

    def _node(self, event: events.Event, depth: int, key: Node | None = None, under_as: bool = False) -> Node:
        """`key` is that of a map's value. `under_as` is true for the value of `as`, and for that value's keys."""
        assert isinstance(event, events.NodeEvent)
        if isinstance(event, events.AliasEvent):
            node = self._alias(event)
        elif isinstance(event, events.ScalarEvent):
            node = _scalar(event)
            if node.kind == "str":
                self._check_text(event, key, under_as)
        else:
            _check_depth(event, depth + 1)
            self._anchors.pop(event.anchor, None)
            node = self._collection(event, depth + 1, under_as)
        _check_depth(event, depth + node.depth)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _check_text(self, event: events.ScalarEvent, key: Node | None, under_as: bool) -> None:
        if not event.style:
            follows_its_key = key is not None and key.line == _line(event)
            check_spaces(self._source, event.start_mark.index, event.end_mark.index, follows_its_key=follows_its_key)
            if self._is_json:
                raise DocumentError(_line(event), f"{quoted(event.value)} is not JSON; text needs double quotes.")
        check_program(self._source, event, may_be_bare=under_as)

    def _alias(self, event: events.AliasEvent) -> Node:
        if event.anchor not in self._anchors:
            message = (
                f"The alias {quoted('*' + event.anchor)} has no anchor that ends before it; quote it if it is text."
            )
            raise DocumentError(_line(event), message)
        self._aliased += self._anchors[event.anchor].size
        if self._aliased > _MOST_ALIASED:
            raise DocumentError(_line(event), f"The aliases expand to more than {byte_size(_MOST_ALIASED)}.")
        return self._anchors[event.anchor]

    def _collection(self, start: events.NodeEvent, depth: int, under_as: bool) -> Node:
        assert isinstance(start, events.CollectionStartEvent)
        kind = "map" if isinstance(start, events.MappingStartEvent) else "seq"
        if start.tag not in (None, "!", _TAG + kind):
            raise _unknown_tag(start.tag, _line(start))
        children: list[Node] = []
        like_jq = False
        while not isinstance(event := next(self._events), events.CollectionEndEvent):
            key = children[-1] if kind == "map" and len(children) % 2 else None
            children.append(self._node(event, depth, key, key.content == "as" if key else under_as and kind == "map"))
            if start.flow_style and not like_jq:
                like_jq = children[-1].looks_like_jq or looks_like_jq(event, self._source)
        size = 2 + sum(child.size for child in children)
        deepest = max((child.depth for child in children), default=0)
        content = _members(children) if kind == "map" else children
        return Node(kind, content, _line(start), size, deepest + 1, like_jq)


def _members(keys_and_values: list[Node]) -> dict[str, Node]:
    members: dict[str, Node] = {}
    lines: dict[str, int] = {}
    for key, value in zip(keys_and_values[::2], keys_and_values[1::2], strict=True):
        if not isinstance(key.content, str):
            raise DocumentError(key.line, "A key must be text; put quotes around a value that starts with `{{`.")
        if key.content in lines:
            raise DocumentError(key.line, f"The key {quoted(key.content)} is also on line {lines[key.content]}.")
        lines[key.content] = key.line
        if key.kind != "merge":
            members[key.content] = replace(value, line=key.line)
            continue
        for source in value.content if isinstance(value.content, list) else [value]:
            if not isinstance(source.content, dict):
                raise DocumentError(key.line, "`<<` merges a map or a list of maps; quote it to make it a key.")
            for name, member in source.content.items():
                members.setdefault(name, member)
    return members


def _scalar(event: events.ScalarEvent) -> Node:
    line, plain = _line(event), not event.style and event.tag is None
    try:  # JSON spells a character beyond the BMP as two escapes, which the parser leaves apart.
        text = event.value.encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeDecodeError:
        raise DocumentError(line, "The text has half of a surrogate pair.") from None
    if plain:
        kind = next(kind for kind, form in _CORE_SCHEMA.items() if form.fullmatch(text))
    else:
        kind = "str" if event.tag in (None, "!") else event.tag.removeprefix(_TAG)
        if kind not in _CORE_SCHEMA:
            raise _unknown_tag(str(event.tag), line)
        if not _CORE_SCHEMA[kind].fullmatch(text):
            raise DocumentError(line, f"{quoted(text)} is not a !!{kind}.")
    return Node("merge" if plain and text == "<<" else kind, text, line, len(text) + 3)


def _check_depth(event: events.Event, depth: int) -> None:
    if depth > _DEEPEST:
        raise DocumentError(_line(event), f"The document is nested more than {_DEEPEST} deep.")


def _unknown_tag(tag: str, line: int) -> DocumentError:
    return DocumentError(line, f"The tag {quoted(tag.replace(_TAG, '!!'))} is not in YAML 1.2's core schema.")


def _line(event: events.Event) -> int:
    return int(event.start_mark.line) + 1
