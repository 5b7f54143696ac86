"""The one place that turns a value into what Redis holds, and back. A stored value is text in one of these forms:

    JSON        A small value, as it is.
    sealed      A small value, encrypted (sealing.py).
    reference   Form.REFERENCE, the JSON's first character, its size, and the id of a piece (pieces.py). Or else a
                reference to a container's node (lua/includes/nodes.lua).
    lines       Form.LINES, a bracket, and a container's text (lua/includes/members.lua), with references in it. The
                script may have written some nested containers out in place, between their brackets.

History also has "" for no value, Form.NOT_KEPT, and Form.PARTIAL before a value that serves to undo a change but is
not all that the change replaced.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, TypeVar

import msgspec

from runvars_sidecar.model import json_tree, operations, values
from runvars_sidecar.model.limits import KIB
from runvars_sidecar.model.operations import Mutation
from runvars_sidecar.store.format import encoded, keys, pieces
from runvars_sidecar.store.format.constants import Form, Format
from runvars_sidecar.store.format.sealing import CLEAR, MOST_MEMBERS, Sealer, altered, members_in, too_many_members

SMALL = Format.SMALL

_CROWDED, _SMALL_IF_CROWDED = 256 * KIB, 256
"""With more than this in one call, even values of a few hundred bytes would keep the script busy for too long."""

_LEVELS_SPLIT_AT_ONCE = 4
"""Each level is parsed again, so what is large and further in than this waits for its own first edit."""

_FEW = 8
_REFERENCE = chr(Form.REFERENCE)
_REFERENCES = re.compile(
    b"%c(?P<kind>.)(?:(?P<size>[0-9]+)(?P<piece>#[-.\\w]+)|(?P<node>%b.{16})(?P<hex_size>.{8}).{26})"
    % (Form.REFERENCE, Form.NODE.encode())
)
_SEALED = Form.SEALED.encode()
_CLOSING = {b"[": b"]", b"{": b"}"}
_OBJECT_IN_LINES = f"{Form.LINES}{{".encode()
_PIECES_OF_VALUES = (Form.PLAIN, Form.SEALED_PIECE, Form.TREE)
_encode_key = msgspec.json.Encoder().encode

_DataT = TypeVar("_DataT", bytes, bytes | None)


class Reference(NamedTuple):
    """`piece` may be the id of a node."""

    size: int
    piece: str


def reference_to(piece: str, first_character: str, size: int) -> str:
    return f"{_REFERENCE}{first_character}{size}{piece}"


class Encoder:
    """Encodes the values of one call. `uploads` must reach Redis with it, and `large` has the values that they make.

    `sealed_members` counts the elements, keys and values that it has sealed one by one. It refuses too many.
    """

    __slots__ = ("_cut", "_for_all", "_sealer", "_small", "large", "sealed_members", "uploads")

    def __init__(self, cut: pieces.Cut, sealer: Sealer = CLEAR) -> None:
        self._for_all = self._sealer = sealer
        self.uploads: pieces.Uploads = {}
        self.large: dict[str, bytes] = {}
        self._cut = cut
        self._small, self.sealed_members = SMALL, 0

    def of(self, name: str | None) -> "Encoder":
        """Itself, for values of the variable with this name from now on, or of none. A mutation says its own."""
        self._sealer = self._for_all if name is None else self._for_all.of(name)
        return self

    def value(self, data: bytes, small: int | None = None) -> str:
        """The stored form of a whole value."""
        size = len(data)
        # A number stays where the script can add to it.
        if size <= (small or self._small) or (size <= SMALL and data[0] in b"-0123456789"):
            return self._sealer.value(data)
        # A task often writes one value several times, and comparing costs less than cutting it again.
        same = (piece for piece, earlier in self.large.items() if earlier == data and self._sealer.owns(piece))
        piece = (len(self.large) <= _FEW and next(same, "")) or self._cut(data, self.uploads, self._sealer)
        self.large[piece] = data
        return reference_to(piece, self._sealer.type_of(data), size)

    def mutations(self, mutations: Sequence[Mutation]) -> list[encoded.Mutation]:
        """Several mutations as the script takes them."""
        if sum([len(mutation.value) for mutation in mutations]) > _CROWDED:
            self._small = _SMALL_IF_CROWDED
        results = [self.mutation(mutation) for mutation in mutations]
        if with_paths := {each.name for each in mutations if each.path}:
            last = {each.name: each for each in results}
            for each in results:
                if each.operation == operations.MERGE.code and each.name in with_paths:
                    each.at_once = each is not last[each.name]
        return results

    def mutation(self, mutation: Mutation) -> encoded.Mutation:
        """A call's only mutation as the script takes it."""
        operation, data = mutation.operation, mutation.value
        operand = operation.operand
        if self._sealer.key_id:
            self.of(mutation.name)
        result = encoded.Mutation(operation.code, mutation.name, "", mutation.where, mutation.if_revision)
        if operand is operations.WHOLE_VALUE and not mutation.path:
            result.value = self.value(data)
        elif operand is operations.WHOLE_VALUE or operand is operations.ELEMENT:
            result.value = self.value(data, SMALL)
        elif operand is operations.ELEMENTS:
            result.value, result.elements = self.value(data), self.container(data)
        elif operand is operations.MEMBERS:
            text = b"\n".join([_OBJECT_IN_LINES, *self._lines(data)]).decode()
            result.value = self._with_references(text) if len(data) > SMALL else text
        elif operand is operations.NUMBER:
            result.value = self._sealer.value(data)
        else:
            result.value = data.decode()
        result.secrecy = mutation.secrecy
        if mutation.row:
            result.below = keys.scope_key((mutation.row,))
        if mutation.path:
            result.path = self._sealer.steps(mutation.path)
        return result

    def _with_references(self, text: str) -> str:
        """Lines, with their large values in pieces."""
        lines = text.split("\n")
        for i, line in enumerate(lines):
            if len(line) * 4 > SMALL:
                lead, tab, value = line.rpartition("\t")
                lines[i] = lead + tab + self._member(value.encode())
        return "\n".join(lines)

    def container(self, data: bytes, levels: int = _LEVELS_SPLIT_AT_ONCE) -> encoded.Container:
        """An array or object as a container, and likewise the large ones in it unless sealing would swell them."""
        text, runs, start = b"\n".join([b"", *self._lines(data)]), [], 0
        while start < len(text):
            stop = text.find(b"\n", start + Format.LEAF)
            stop = stop if stop > 0 else len(text)
            # Only a run's last line can be long.
            last = max(text.rfind(b"\n", start, stop), text.rfind(b"\t", start, stop)) + 1
            run, value = encoded.Run(text[start:last].decode(), text.count(b"\n", start, last)), text[last:stop]
            if len(value) > SMALL and value[:1] in _CLOSING and levels > 1 and not self._sealer.key_id:
                run.nested = self.container(value, levels - 1)
            else:
                run.text += self._member(value)
            runs.append(run)
            start = stop
        return encoded.Container(chr(data[0]), runs)

    def _lines(self, data: bytes) -> Sequence[bytes | msgspec.Raw]:
        """An array's or object's members. Those that are not small are still JSON, and are left to `_member`."""
        parts, sealer = json_tree.parts_of(data), self._sealer
        if not sealer.key_id:
            return parts if isinstance(parts, list) else [b"%b\t%b" % (_encode_key(k), v) for k, v in parts.items()]
        self.sealed_members += members_in(parts)
        if self.sealed_members > MOST_MEMBERS:
            raise too_many_members(self.sealed_members)
        members = map(bytes, parts if isinstance(parts, list) else parts.values())
        lines = [sealer.value(each).encode() if len(each) <= SMALL else each for each in members]
        if isinstance(parts, list):
            return lines
        names = [sealer.name(values.string(key)).encode() for key in parts]
        return [b"%b\t%b" % member for member in zip(names, lines, strict=True)]

    def _member(self, value: bytes) -> str:
        return value.decode() if value.startswith(_SEALED) else self.value(value, SMALL)


def members_brought(mutation: encoded.Mutation) -> int:
    """How many elements, keys and values a mutation has in lines, at their first level."""
    count = 2 * mutation.value.count("\n") if mutation.operation == operations.MERGE.code else 0
    if mutation.elements or mutation.containers:
        for each in filter(None, (mutation.elements, *(mutation.containers or {}).values())):
            count += sum([run.count for run in each.runs]) * (2 if each.kind == "{" else 1)
    return count


def decoded_steps(steps: Sequence[str | int]) -> list[str | int]:
    """The keys and indexes of a path that the script has followed."""
    return [step if isinstance(step, int) else msgspec.json.decode(step) for step in steps]


def joined(parts: str | list[str]) -> str:
    """A stored value that the script may have given in parts."""
    return parts if isinstance(parts, str) else "".join(parts)


def is_inline(stored: str) -> bool:
    """Whether the stored value is JSON, a sealed value, or "" for none. `Sealer.open_inline` is then enough."""
    return not stored or stored[0] >= " " or stored[0] == Form.SEALED


def is_partial(stored: str) -> bool:
    return stored.startswith(Form.PARTIAL)


def piece_of(stored: str) -> str | None:
    """The piece that holds the whole value, if one does."""
    match = _REFERENCES.fullmatch(stored.encode()) if stored.startswith(_REFERENCE) else None
    return match["piece"].decode() if match and match["piece"] else None


def references_in(stored: str | bytes) -> list[Reference]:
    """What must be loaded to decode a value, or a node of one. Nodes may refer to more."""
    data = stored.encode() if isinstance(stored, str) else stored
    return [
        Reference(int(size), piece.decode()) if piece else Reference(int(hex_size, 16), node.decode())
        for _, size, piece, node, hex_size in (_REFERENCES.findall(data) if Form.REFERENCE in data else ())
    ]


def size_of(stored: str) -> int:
    """At most how many bytes of JSON a stored value stands for. It is exact unless that is in lines or sealed."""
    size = len(stored) if stored.isascii() else len(stored.encode())
    referred = sum([each.size for each in references_in(stored)]) if _REFERENCE in stored else 0
    return referred if stored.startswith(_REFERENCE) else size + referred + stored.startswith(Form.LINES)


def decode(stored: str, loaded: Mapping[str, bytes | None], sealer: Sealer = CLEAR) -> bytes | None:
    """The JSON, given the nodes and whole pieces that it refers to. None if one of those, or itself, is not kept."""
    if is_inline(stored):
        return sealer.open_inline(stored)
    *_, data = decode_in_steps(stored, loaded, sealer)
    return data


def decode_in_steps(stored: str, loaded: Mapping[str, bytes | None], sealer: Sealer) -> Iterator[bytes | None]:
    """Gives what `decode` does, last. Before that it gives None for each node that it has had to open."""
    if is_inline(stored):
        yield sealer.open_inline(stored)
    elif is_partial(stored):
        yield from decode_in_steps(stored.lstrip(Form.PARTIAL), loaded, sealer)
    elif stored == Form.NOT_KEPT:
        yield None
    elif piece := piece_of(stored):
        yield _checked_piece(piece, loaded.get(piece), sealer)
    else:
        yield from _decode_container(stored, loaded, sealer)


def _decode_container(stored: str, loaded: Mapping[str, bytes | None], sealer: Sealer) -> Iterator[bytes | None]:
    text = stored.encode()
    if stored.startswith(Form.LINES):
        text = text[1:].replace(b"[\n", b"[").replace(b"{\n", b"{") + _CLOSING[text[1:2]]
    parts = [b""]
    left = [_json_parts(text, parts, sealer)]
    while left:
        if (reference := next(left[-1], None)) is None:
            left.pop()
            if sealer.key_id:
                yield None
        elif (data := loaded.get((reference["piece"] or reference["node"]).decode())) is None:
            yield None
            return
        elif reference["piece"]:
            parts.append(_checked_piece(reference["piece"].decode(), data, sealer))
        elif reference["kind"] in _CLOSING:
            left.append(
                _json_parts(reference["kind"] + data.removeprefix(b"\n") + _CLOSING[reference["kind"]], parts, sealer)
            )
        else:
            left.append(_json_parts(data, parts, sealer))
    yield sealer.checked(b"".join(parts))


def _checked_piece(piece: str, data: _DataT, sealer: Sealer) -> _DataT:
    """A piece in the clear has no owner."""
    if sealer.key_id and data is not None and not (piece.startswith(_PIECES_OF_VALUES) and sealer.owns(piece)):
        if piece.startswith(Form.SEALED_PIECE):
            raise altered()
        sealer.allow_clear()
    return data


def _json_parts(text: bytes, parts: list[bytes], sealer: Sealer) -> Iterator[re.Match[bytes]]:
    """Adds the JSON of a text to `parts`, and stops at each reference so that its own can be added."""
    start = 0
    for reference in (*(_REFERENCES.finditer(text) if Form.REFERENCE in text else ()), None):
        if between := text[start : reference and reference.start()]:
            between = between.removeprefix(b"\n") if parts[-1][-1:] in _CLOSING else between
            parts.append(sealer.open_lines(between.replace(b"\n", b",").replace(b"\t", b":")))
        if reference:
            yield reference
            start = reference.end()
