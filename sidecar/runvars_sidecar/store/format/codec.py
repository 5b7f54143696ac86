"""The one place that turns a value into what Redis holds, and back. A stored value is text in one of these forms:

    JSON        A small value, as it is.
    reference   Form.REFERENCE, the JSON's first character, its size, and the id of a piece (pieces.py). In history it
                may be the id of a container that no variable holds any more.
    lines       Form.LINES, a bracket, and a container's lines (lua/includes/lines.lua), whose values are either of the
                forms above.

History also has "" for no value, Form.NOT_KEPT, and Form.PARTIAL before a value that serves to undo a change but is
not all that the change replaced.
"""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec

from runvars_sidecar.model import json_tree, values
from runvars_sidecar.model.limits import KIB
from runvars_sidecar.model.operations import ELEMENT, MEMBERS, NOTHING, NUMBER, WHOLE_VALUE, Edits, Mutation
from runvars_sidecar.store.format import encoded, keys, pieces
from runvars_sidecar.store.format.constants import Form, Format

SMALL = 4 * KIB
"""A larger value is kept in pieces."""

_CROWDED = 256 * KIB
"""With more than this in one call, even values of a few hundred bytes would keep the script busy for too long."""

_FEW = 8
_REFERENCE = chr(Form.REFERENCE)
_REFERENCES = re.compile(f"{_REFERENCE}.([0-9]+)([^\n]+)")
_OBJECT_IN_LINES = f"{Form.LINES}{{".encode()
_LONG_VALUE = "\x01"
_encode_key = msgspec.json.Encoder().encode


class Reference(NamedTuple):
    size: int
    piece: str


def reference_to(piece: str, first_character: str, size: int) -> str:
    return f"{_REFERENCE}{first_character}{size}{piece}"


class Encoder:
    """Encodes the values of one call. `uploads` must reach Redis with it, and `large` has the values that they make."""

    __slots__ = ("_cut", "_small", "large", "uploads")

    def __init__(self, cut: pieces.Cut) -> None:
        self.uploads: pieces.Uploads = {}
        self.large: dict[str, bytes] = {}
        self._cut = cut
        self._small = SMALL

    def value(self, data: bytes, small: int | None = None) -> str:
        """The stored form of a whole value."""
        size = len(data)
        # A number stays where the script can add to it.
        if size <= (small or self._small) or (size <= SMALL and data[0] in b"-0123456789"):
            return data.decode()
        # A task often writes one value several times, and comparing costs less than cutting it again.
        same = (piece for piece, earlier in self.large.items() if earlier == data)
        piece = (len(self.large) <= _FEW and next(same, "")) or self._cut(data, self.uploads)
        self.large[piece] = data
        return reference_to(piece, chr(data[0]), size)

    def mutations(self, mutations: Sequence[Mutation]) -> list[encoded.Mutation]:
        """Several mutations as the script takes them."""
        if sum([len(mutation.value) for mutation in mutations]) > _CROWDED:
            self._small = Format.SHORT_MEMBER
        results = [self.mutation(mutation) for mutation in mutations]
        # The script can't ask for a value to be split that the same call sets.
        edits = [(each.name, each.operation.effect) for each in mutations]
        if grown := {(name, effect.empty[:1]) for name, effect in edits if isinstance(effect, Edits)}:
            for mutation, each in zip(mutations, results, strict=True):
                if mutation.operation.operand is WHOLE_VALUE and (mutation.name, mutation.value[:1]) in grown:
                    each.container = self.container(mutation.value)
        return results

    def mutation(self, mutation: Mutation) -> encoded.Mutation:
        """A call's only mutation as the script takes it."""
        operation, data = mutation.operation, mutation.value
        operand = operation.operand
        result = encoded.Mutation(operation.code, mutation.name, "", mutation.where, mutation.if_revision)
        if operand is WHOLE_VALUE:
            result.value = self.value(data)
        elif operand is NUMBER or operand is NOTHING:
            result.value = data.decode()
        elif operand is ELEMENT:
            result.value = self.value(data, SMALL)
        elif operand is MEMBERS:
            text = b"\n".join([_OBJECT_IN_LINES, *_lines(data)]).decode()
            result.value = self._with_references(text) if len(data) > SMALL else text
        else:
            raise AssertionError(f"{operation.name} has no stored form")
        if mutation.row:
            result.below = keys.scope_key((mutation.row,))
        return result

    def _with_references(self, text: str) -> str:
        """Lines, with their large values in pieces."""
        lines = text.split("\n")
        for i, line in enumerate(lines):
            if len(line) * 4 > SMALL:
                lead, tab, value = line.rpartition("\t")
                lines[i] = lead + tab + self.value(value.encode(), SMALL)
        return "\n".join(lines)

    def container(self, data: bytes) -> encoded.Container:
        """An array or object as a container."""
        lines = _lines(data)
        container = encoded.Container(chr(data[0]), 2 - bool(lines), len(lines), 0, "", [], {}, [])
        for start in range(0, len(lines) + 1, Format.BLOCK_LINES):
            if start:
                container.blocks.append(container.tail)
            block = b"\n".join([b"", *lines[start : start + Format.BLOCK_LINES]])
            container.size += len(block)
            container.tail = block.decode()
            if len(block) > Format.SMALL_BLOCK:
                container.tail = _without_long_values(self._with_references(container.tail), start, container)
        return container


def _lines(data: bytes) -> list[bytes] | json_tree.Elements:
    if data.startswith(b"["):
        return json_tree.elements_of(data)
    return [b"%b\t%b" % (_encode_key(key), member) for key, member in json_tree.members_of(data).items()]


def _without_long_values(block: str, first_line: int, container: encoded.Container) -> str:
    lines = block.split("\n")
    for i, line in enumerate(lines):
        lead, tab, value = line.rpartition("\t")
        if value.startswith(_REFERENCE):
            container.references.append(value)
            container.in_pieces += size_of(value)
        elif len(value) > Format.SHORT_MEMBER:
            container.long_values[str(first_line + i)] = value
            lines[i] = f"{lead}{tab}{_LONG_VALUE}{first_line + i}"
    return "\n".join(lines)


def member_lead(key: str) -> str:
    """How the line of an object's key begins."""
    return f"\n{values.string(key)}\t"


def joined(parts: str | list[str]) -> str:
    """A stored value that the script may have given in parts."""
    return parts if isinstance(parts, str) else "".join(parts)


def continued(stored: str, more: str) -> str:
    """A container's first lines with the next ones."""
    return stored + more[2:] if is_lines(more) else stored


def is_json(stored: str) -> bool:
    """Whether the stored value is the JSON itself, or "" for none."""
    return not stored or stored[0] >= " "


def is_lines(stored: str) -> bool:
    """Whether the value is a container, which the script narrows to the part that is asked for."""
    return stored.startswith(Form.LINES)


def is_kept_whole(mutation: encoded.Mutation) -> bool:
    """Whether a Set leaves its stored value in the variable as it is, rather than as a container."""
    return mutation.container is None and mutation.value not in ("[]", "{}")


def is_partial(stored: str) -> bool:
    return stored.startswith(Form.PARTIAL)


def reference_of(stored: str) -> Reference | None:
    """What the whole value refers to, if it is a reference."""
    match = _REFERENCES.match(stored, is_partial(stored))
    return match and Reference(int(match[1]), match[2])


def references_in(stored: str) -> list[Reference]:
    """What must be loaded to decode the value."""
    return [Reference(int(size), piece) for size, piece in _REFERENCES.findall(stored)]


def size_of(stored: str) -> int:
    """At most how many bytes of JSON a stored value stands for. It is exact unless the value is in lines."""
    if reference := reference_of(stored):
        return reference.size
    size = len(stored) if stored.isascii() else len(stored.encode())
    return size + sum([each.size for each in references_in(stored)]) + is_lines(stored)


def decode(stored: str, large: Mapping[str, bytes | None]) -> bytes | None:
    """The JSON, given the values that it refers to by their pieces. None if one of those, or itself, is not kept."""
    if is_json(stored):
        return stored.encode()
    stored = stored.removeprefix(Form.PARTIAL)
    if reference := reference_of(stored):
        return large.get(reference.piece)
    if not is_lines(stored):
        return None if stored == Form.NOT_KEPT else stored.encode()
    # Splitting gives the text between references, and each one's size and piece.
    between = _REFERENCES.split(stored[3:])
    parts = [stored[1].encode()]
    for i in range(0, len(between), 3):
        if i:
            if (value := large.get(between[i - 1])) is None:
                return None
            parts.append(value)
        parts.append(between[i].encode().replace(b"\n", b",").replace(b"\t", b":"))
    return b"".join([*parts, b"]" if stored[1] == "[" else b"}"])
