"""Reads that may need several pages, all of one snapshot."""

import asyncio
import hashlib
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import msgspec

from runvars.v1 import read_pb2
from runvars_sidecar.service import page_tokens
from runvars_sidecar.service.call import Call
from runvars_sidecar.service.page_tokens import PAGE_BYTES
from runvars_sidecar.store import keys
from runvars_sidecar.store.snapshot import Snapshot
from runvars_sidecar.store.store import Store
from runvars_sidecar.store.wants import Found, Want, parts_of

_VARIABLES_IN_A_PAGE = 10_000
_READS_AT_ONCE = 8
_PARKED_READS = 2
_PARKED_FOR = 5.0

_Count = Annotated[int, msgspec.Meta(ge=0)]


class _Place(NamedTuple):
    """An entry of a read: among the descendants or not, its name or key there, and which of the names asked."""

    below: bool = False
    key: str = ""
    asked: _Count = 0


class _Bookmark(NamedTuple):
    """A page token: the request's digest, the snapshot, the next entry, and the bytes of it that were sent."""

    request: bytes
    token: str
    revision: _Count
    place: _Place
    sent: _Count


class _Entry(NamedTuple):
    place: _Place
    name: str
    found: Found | None


@dataclass(slots=True)
class _Reading:
    snapshot: Snapshot
    entries: AsyncIterator[_Entry]
    next_entry: _Entry | None = None


class Pager:
    """A page token is enough to go on, but a read is also parked for a moment, so a large value is fetched once."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._turns = asyncio.Semaphore(_READS_AT_ONCE)
        self._parked: dict[str, _Reading] = {}

    async def read(self, call: Call, wants: list[Want], snapshot_at: tuple[str, int] | None = None) -> None:
        """Answer with one page. `snapshot_at` is the state token and revision of a step that was already taken."""
        request: read_pb2.ReadRequest = call.request
        token, revision = snapshot_at or (request.context.state_token, None)
        if request.HasField("at_revision"):
            revision = request.at_revision
        digest, place, sent = _digest(call), _Place(), 0
        if request.page_token:
            bookmark: _Bookmark = page_tokens.decode(request.page_token, _Bookmark)
            if bookmark.request != digest:
                raise page_tokens.foreign()
            _, token, revision, place, sent = bookmark
        async with self._turns:
            reading = self._parked.pop(request.page_token, None)
            if reading is None:
                snapshot = Snapshot(
                    self._store,
                    call.execution,
                    call,
                    token=token,
                    remembered=request.context.remembered_token,
                    must_exist=request.context.must_exist,
                    observer=request.peek,
                    revision=revision,
                    on_queued=call.release,
                )
                reading = _Reading(snapshot, _entries(snapshot, call, wants, place))
            else:
                call.release()
            snapshot = reading.snapshot
            snapshot.patience = call
            response = read_pb2.ReadResponse()
            sent = await _fill(response, reading, sent)
        response.revision, response.state_token = snapshot.revision, snapshot.token
        response.state = snapshot.state  # type: ignore[assignment]
        if reading.next_entry is not None:
            bookmark = _Bookmark(digest, snapshot.token, snapshot.revision, reading.next_entry.place, sent)
            response.next_page_token = page_tokens.encode(bookmark)
            self._park(response.next_page_token, reading)
        call.succeed(response, snapshot.revision)

    def _park(self, page_token: str, reading: _Reading) -> None:
        self._parked[page_token] = reading
        if len(self._parked) > _PARKED_READS:
            del self._parked[next(iter(self._parked))]
        asyncio.get_running_loop().call_later(_PARKED_FOR, self._forget, page_token)

    def _forget(self, page_token: str) -> None:
        self._parked.pop(page_token, None)


def _digest(call: Call) -> bytes:
    request = call.request
    asked = (request.names[:], request.local_only, request.include_descendants, request.offset, request.limit)
    return hashlib.blake2b(msgspec.msgpack.encode((call.execution, call.scope, asked)), digest_size=8).digest()


async def _entries(snapshot: Snapshot, call: Call, wants: list[Want], start: _Place) -> AsyncIterator[_Entry]:
    request: read_pb2.ReadRequest = call.request
    names = request.names[:]
    if start.asked > len(wants):
        raise page_tokens.foreign()
    if not start.below and wants:
        index = start.asked
        async for found in snapshot.read(wants[index:]):
            yield _Entry(_Place(asked=index), names[index], found)
            index += 1
    elif not start.below:
        async for name, found in snapshot.visible(call.scope, local_only=request.local_only, first_name=start.key):
            yield _Entry(_Place(key=name), name, found)
    if not request.include_descendants:
        return

    asked_for: dict[str, list[int]] = {}
    for index, want in enumerate(wants):
        asked_for.setdefault(want.name, []).append(index)
    async for name, found in snapshot.below(call.scope, start.key if start.below else ""):
        key = keys.variable_key(found.scope, name)
        if not wants:
            yield _Entry(_Place(True, key), name, found)
        indexes = asked_for.get(name, [])
        for index, part in zip(indexes, parts_of(found, [wants[index] for index in indexes]), strict=True):
            if part.value is not None and (place := _Place(True, key, index)) >= start:
                yield _Entry(place, names[index], part)


async def _fill(response: read_pb2.ReadResponse, reading: _Reading, sent: int) -> int:
    """Add entries until the page is full. Returns how many bytes of the next entry have been sent."""
    room, count = PAGE_BYTES, 0
    while entry := reading.next_entry or await anext(reading.entries, None):
        reading.next_entry = entry
        _, name, found = entry
        value = found.value.encode() if found and found.value else b""
        room -= 4 * len(name) + 32 + (sum(4 * len(segment) + 3 for segment in found.scope) if found else 0)
        if count == _VARIABLES_IN_A_PAGE or (count and len(value) > room):
            return 0
        if not (found and value):
            response.missing.append(name)
        else:
            # Half a character at the cut is left for the next page.
            text = value[sent : sent + room].decode(errors="ignore")
            continues = len(value) - sent > room
            response.variables.add(
                name=name, value_json=text, scope=found.scope, revision=found.revision, continues=continues
            )
            if continues:
                return sent + len(text.encode())
            room -= len(value) - sent
        reading.next_entry, sent, count = None, 0, count + 1
    return 0
