"""Large values that this sidecar has seen, by their piece. A piece never changes, so nothing is ever invalidated."""

import itertools
from collections.abc import Mapping, Sequence

from cachetools import LRUCache

from runvars_sidecar.model import json_tree
from runvars_sidecar.model.limits import MIB
from runvars_sidecar.store.format import codec
from runvars_sidecar.store.format.sealing import CLEAR, Named, Sealer

_BYTES = 20 * MIB
_WRITTEN_BYTES = 4 * MIB
_ENTRY_BYTES = 300
_PART_BYTES = 150

_Entry = tuple[bytes, json_tree.Parts | None]


def _size(entry: _Entry) -> int:
    data, parts = entry
    return _ENTRY_BYTES + len(data) + _PART_BYTES * len(parts or ())


class ValueCache:
    """Forgets what was used least lately. Until they are read, written values have a small room of their own."""

    def __init__(self) -> None:
        self._entries: LRUCache[str, _Entry] = LRUCache(_BYTES, _size)
        self._written: LRUCache[str, _Entry] = LRUCache(_WRITTEN_BYTES, _size)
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
        return entry[0] if entry else None

    def decoded(self, stored: Sequence[str], owners: Sequence[Named]) -> list[bytes | None]:
        """The JSON of each stored value, or None where that needs something to be loaded."""
        large = {each.piece: self.get(each.piece) for value in stored for each in codec.references_in(value)}
        return list(map(codec.decode, stored, itertools.repeat(large), self._sealer.of_each(owners)))

    def add_written(self, values: Mapping[str, bytes]) -> None:
        for name, data in values.items():
            piece = name + self._sealer.scope
            if piece not in self._entries and _size((data, None)) <= _WRITTEN_BYTES:
                self._written[piece] = data, None

    def add_read(self, values: Mapping[str, bytes | None]) -> None:
        for name, data in values.items():
            piece = name + self._sealer.scope
            if data is not None and piece not in self._entries:
                self._add(piece, (data, None))

    def tree(self, piece: str, data: bytes) -> json_tree.Node:
        """The value, ready to be walked. Its first level stays taken apart, so the next path into it costs little."""
        piece += self._sealer.scope
        data, parts = self._entries.get(piece) or (data, None)
        if parts is None:
            parts = json_tree.parts_of(data)
            self._add(piece, (data, parts))
        return json_tree.Node(data, parts)

    def _add(self, piece: str, entry: _Entry) -> None:
        if _size(entry) <= _BYTES * 3 // 4:
            self._entries[piece] = entry
