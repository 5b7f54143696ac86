"""Large values that this sidecar has seen, by their piece. A piece never changes, so nothing is ever invalidated."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from cachetools import LRUCache

from runvars_sidecar.model import json_tree
from runvars_sidecar.model.limits import MIB
from runvars_sidecar.store.format import codec
from runvars_sidecar.store.format.sealing import CLEAR, Named, Sealer

_BYTES = 20 * MIB
_WRITTEN_BYTES = 4 * MIB
_ENTRY_BYTES = 300
_PART_BYTES = 150


@dataclass(slots=True)
class Entry:
    data: bytes
    parts: json_tree.Parts | None = None
    is_utf8: bool = False
    """Whether that is known. It is true of all that a sidecar stores, but Redis's bytes may have been altered."""


def _size(entry: Entry) -> int:
    return _ENTRY_BYTES + len(entry.data) + _PART_BYTES * len(entry.parts or ())


class ValueCache:
    """Forgets what was used least lately. Until they are read, written values have a small room of their own."""

    def __init__(self) -> None:
        self._entries: LRUCache[str, Entry] = LRUCache(_BYTES, _size)
        self._written: LRUCache[str, Entry] = LRUCache(_WRITTEN_BYTES, _size)
        self._sealer = CLEAR

    def of(self, sealer: Sealer) -> "ValueCache":
        """The same cache, in which only what this sealer has sealed or opened is found."""
        if sealer is self._sealer:
            return self
        view = object.__new__(ValueCache)
        view._entries, view._written, view._sealer = self._entries, self._written, sealer
        return view

    def get(self, piece: str) -> bytes | None:
        piece += self._sealer.scope
        entry = self._entries.get(piece)
        if entry is None and (entry := self._written.pop(piece, None)):
            self._add(piece, entry)
        return entry.data if entry else None

    def entry_of(self, stored: str, data: bytes | None) -> Entry | None:
        """The entry that this JSON of a stored value came from, if one holds all of it."""
        entry = self._entries.get(piece + self._sealer.scope) if (piece := codec.piece_of(stored)) else None
        return entry if entry and entry.data is data else None

    def decoded(self, stored: Sequence[str], owners: Sequence[Named]) -> list[bytes | None]:
        """The JSON of each stored value, or None where that needs something to be loaded."""
        large = {each.piece: self.get(each.piece) for value in stored for each in codec.references_in(value)}
        return list(map(codec.decode, stored, itertools.repeat(large), self._sealer.of_each(owners)))

    def add_written(self, values: Mapping[str, bytes]) -> None:
        for name, data in values.items():
            piece = name + self._sealer.scope
            if piece not in self._entries and _size(entry := Entry(data, is_utf8=True)) <= _WRITTEN_BYTES:
                self._written[piece] = entry

    def add_read(self, values: Mapping[str, bytes | None]) -> None:
        for name, data in values.items():
            piece = name + self._sealer.scope
            if data is not None and piece not in self._entries:
                self._add(piece, Entry(data))

    def tree(self, piece: str, data: bytes) -> json_tree.Node:
        """The value, ready to be walked. Its first level stays taken apart, so the next path into it costs little."""
        piece += self._sealer.scope
        entry = self._entries.get(piece) or Entry(data)
        if entry.parts is None:
            self._add(piece, entry := Entry(entry.data, json_tree.parts_of(entry.data), entry.is_utf8))
        return json_tree.Node(entry.data, entry.parts)

    def _add(self, piece: str, entry: Entry) -> None:
        if _size(entry) <= _BYTES * 3 // 4:
            self._entries[piece] = entry
