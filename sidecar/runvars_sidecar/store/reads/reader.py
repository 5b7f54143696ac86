"""One caller's way to what an execution holds: it runs commands, and loads the large values that they refer to."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from time import perf_counter
from typing import TYPE_CHECKING, Protocol, TypeVar

from runvars_sidecar.model.limits import KIB, MIB
from runvars_sidecar.store.commands import PIECES_AT_ONCE, STEP_BYTES, Command, Load
from runvars_sidecar.store.commit.lane import BULKY, Deadline
from runvars_sidecar.store.format import codec, pieces
from runvars_sidecar.store.format.codec import Reference
from runvars_sidecar.store.format.constants import Form, Format
from runvars_sidecar.store.format.keys import Location
from runvars_sidecar.store.format.sealing import Named, Sealer
from runvars_sidecar.store.outcomes import EventPage, Fetched, StateScan
from runvars_sidecar.store.reads.cache import ValueCache
from runvars_sidecar.store.refusals import CopyGone, NotMigrated

if TYPE_CHECKING:
    from runvars_sidecar.store.store import Store

_BYTES_AT_ONCE = MIB
_LITTLE = 32 * KIB
"""A reader may hold this much without asking."""

_COPIES = 3
"""How often what is read stands in memory at once, on its way into a reply or to a child."""

_LEAST_FOR_STEPS = 2 * MIB
"""Asking for this much keeps the number of long reads in progress small."""

_SLICE = 0.0005
"""How many seconds it opens sealed members for before other calls get a turn."""

_StepT = TypeVar("_StepT", Fetched, EventPage, StateScan)


class Caller(Deadline, Protocol):
    async def make_room(self, size: int, holding: int) -> None:
        """Wait until the caller may hold this many bytes in all. It holds some already."""


class Reader:
    """`token` is the state token of its last command. Past a small first step, it asks its caller for room.

    If an observer meets an execution of an earlier format, it reads a temporary copy from then on. One that `is_watch`
    can read a run for a moment after that has completed.
    """

    def __init__(self, store: "Store", location: Location, caller: Caller, *, is_watch: bool = False) -> None:
        self.is_watch = is_watch
        self.store = store
        self.location = location
        self.token = ""
        self.read_for(caller)

    def read_for(self, caller: Caller) -> None:
        """What it has read so far is no longer held."""
        self.caller, self._held = caller, 0

    @property
    def sealer(self) -> Sealer:
        return self.store.sealer(self.location.tag)

    @property
    def cache(self) -> ValueCache:
        return self.store.cache.of(self.sealer)

    @property
    def room(self) -> int:
        """The bytes for its next step."""
        return _LITTLE if self._held < _LITTLE else STEP_BYTES

    async def run(self, command: Command[_StepT], on_queued: Callable[[], None] | None = None) -> _StepT:
        """The step's outcome. `on_queued` is called once it has its place among the execution's commands."""
        weight = 0
        if self._held >= _LITTLE:
            await self.caller.make_room(max(_COPIES * (self._held + STEP_BYTES), _LEAST_FOR_STEPS), self._held)
            weight = BULKY
        while True:
            queued = self.store.run(self.location, command, self.caller, weight)
            if on_queued:
                on_queued()
            try:
                outcome, self.token = await queued
            except NotMigrated as old:
                self.location = await self.store.migrator.copy_to_read(self.location, old.found)
            except CopyGone:
                self.store.migrator.forget(self.location)
                self.location = self.store.locate(self.location.execution)
            else:
                self._held += outcome.size
                return outcome

    async def _hold(self, size: int) -> None:
        if size and self._held + size > 2 * _LITTLE:
            await self.caller.make_room(_COPIES * (self._held + size), self._held)
        self._held += size

    async def values(
        self, stored: Sequence[str], owners: Sequence[Named] | None, *, cached: bool = False
    ) -> list[bytes | None]:
        """The JSON of each stored value, or None where that is no longer kept.

        `owners` has the variable of each, if they are variables'. Only what those hold now is worth having `cached`.
        """
        if all(map(codec.is_inline, stored)):
            return [*self.sealer.open_all(stored, owners)]
        large = await self.load([each for value in stored for each in codec.references_in(value)], cached=cached)
        pairs = list(zip(stored, self.sealer.of_each(owners), strict=False))
        distinct = {(each, sealer.owner): sealer for each, sealer in pairs}
        decoded, pause_at = dict[tuple[str, str], bytes | None](), perf_counter() + _SLICE
        for key, sealer in distinct.items():
            for data in codec.decode_in_steps(key[0], large, sealer):
                decoded[key] = data
                if sealer.key_id and perf_counter() > pause_at:
                    await asyncio.sleep(0)
                    pause_at = perf_counter() + _SLICE
        return [decoded[each, sealer.owner] for each, sealer in pairs]

    async def load(self, references: Iterable[Reference], *, cached: bool = False) -> dict[str, bytes | None]:
        """The whole value of each piece and the text of each node that the references lead to, by id."""
        cache = self.cache
        sizes = {piece: size for size, piece in references}
        await self._hold(sum(sizes.values()))
        loaded: dict[str, bytes | None] = {}
        while level := {id: Format.LEAF for id in sizes if id.startswith(Form.NODE)}:
            sizes = {id: size for id, size in sizes.items() if id not in level}
            async for node, text in self._fields(level):
                loaded[node] = text
                sizes |= {piece: size for size, piece in codec.references_in(text or b"")}
        found = {piece: data for piece in sizes if cached and (data := cache.get(piece)) is not None}
        wanted = level = {piece: size for piece, size in sizes.items() if piece not in found}
        while level:
            below: dict[str, int] = {}
            async for piece, data in self._fields(level):
                loaded[piece] = data
                below |= dict.fromkeys(pieces.children_of(piece, data or b""), pieces.LARGEST_SHARED // 4)
            level = {piece: size for piece, size in below.items() if piece not in loaded}
        values = {piece: pieces.joined(piece, loaded, self.sealer) for piece in wanted}
        if cached:
            cache.add_read(values)
        return loaded | values | found

    async def _fields(self, sizes: dict[str, int]) -> AsyncIterator[tuple[str, bytes | None]]:
        """Fields of the values hash, given about how large each is."""
        for some in _in_portions(sizes):
            outcome, _ = await self.store.run(self.location, Load(list(some)), self.caller, sum(some.values()))
            for field in zip(some, outcome.pieces, strict=True):
                yield field


def _in_portions(sizes: dict[str, int]) -> Iterable[dict[str, int]]:
    portion: dict[str, int] = {}
    total = 0
    for piece, size in sizes.items():
        portion[piece], total = size, total + size
        if total >= _BYTES_AT_ONCE or len(portion) == PIECES_AT_ONCE:
            yield portion
            portion, total = {}, 0
    if portion:
        yield portion


class LazyValues:
    """The JSON of some variables, which are loaded a few at a time as they are asked for in order."""

    def __init__(self, reader: Reader, stored: Sequence[str], owners: Sequence[Named]) -> None:
        self._reader = reader
        self._stored, self._owners = stored, owners
        self._loaded: dict[int, bytes | None] = {}

    async def get(self, index: int) -> bytes | None:
        stored = self._stored
        if codec.is_inline(stored[index]):
            sealer = self._reader.sealer
            return (sealer.of(self._owners[index].name) if sealer.key_id else sealer).open_inline(stored[index])
        if index not in self._loaded:
            stop, size = index, 0
            while stop < len(stored) and size < _BYTES_AT_ONCE:
                is_new = stop == index or stored[stop] != stored[stop - 1]
                stop, size = stop + 1, size + (codec.size_of(stored[stop]) if is_new else 0)
            values = await self._reader.values(stored[index:stop], self._owners[index:stop], cached=True)
            self._loaded = dict(enumerate(values, index))
        return self._loaded[index]
