"""Lists executions from the catalog, newest first, by merging its live index with its archive."""

from collections import deque
from typing import TYPE_CHECKING, Annotated, NamedTuple

import msgspec

from runvars_sidecar.model.errors import Refusal, quoted
from runvars_sidecar.model.executions import State
from runvars_sidecar.store.catalog import notices, scanning
from runvars_sidecar.store.catalog_commands import ArchiveQuery, SearchArchive, SearchLive
from runvars_sidecar.store.commands import LARGEST_NUMBER
from runvars_sidecar.store.commit.lane import Deadline
from runvars_sidecar.store.format import keys
from runvars_sidecar.store.format.constants import Format, Lifetime
from runvars_sidecar.store.outcomes import ArchiveHits, Description, binary
from runvars_sidecar.store.reads import descriptions
from runvars_sidecar.store.sealed_fields import labels_as_text, labels_in

if TYPE_CHECKING:
    from runvars_sidecar.store.store import Store

_PAGE, _STEPS_IN_A_PAGE, _ARRIVALS_IN_A_PAGE = 200, 20, 500
_NEWEST, _TIME_DIGITS = "g", Format.TIME_LENGTH

_Position = Annotated[int, msgspec.Meta(ge=0, le=LARGEST_NUMBER)]


class Query(NamedTuple):
    """A part that is empty asks for everything."""

    state: int
    workflow: str
    labels: dict[str, str]
    since_us: int

    def matches(self, described: Description, store: "Store") -> bool:
        return (
            self.state in (0, described.state)
            and self.workflow in ("", described.workflow)
            and described.changed_us >= self.since_us
            and (not self.labels or self._has_labels(described, store))
        )

    def _has_labels(self, described: Description, store: "Store") -> bool:
        """Refuses labels that can't be opened, since either listing the execution or leaving it out may be wrong."""
        stored = labels_in(described.labels)
        if not self.labels.keys() <= stored.keys():
            return False
        try:
            opened = store.labels_of(described.id, labels_as_text({key: stored[key] for key in self.labels}))
        except Refusal as refusal:
            message = f"The labels of the execution {quoted(described.id)} can't be compared. {refusal.message}"
            raise Refusal(refusal.reason, message, {"execution": described.id}) from None
        return opened == self.labels


class Cursor(msgspec.Struct, array_like=True):
    """What is left is what comes before `live` and `ended`, where "" and 0 mean nothing.

    The archive's positions from `arrivals` on were filled after the listing began. Until it has begun, that is None,
    and `scan` may say how far a scan has come that the catalog needs first.
    """

    live: Annotated[str, msgspec.Meta(max_length=64)] = _NEWEST
    ended: _Position = LARGEST_NUMBER
    arrivals: _Position | None = None
    scan: scanning.Cursor | None = None


class _Hit(NamedTuple):
    """An execution from the live index or the archive. One that may have keys of its own is described by its `tag`."""

    time_us: int
    tag: str
    archived: Description | None = None


class Listing:
    """One page. It moves the cursor on."""

    def __init__(self, store: "Store", query: Query, cursor: Cursor, caller: Deadline) -> None:
        self._store, self._query, self._cursor, self._caller = store, query, cursor, caller
        self._sought = ArchiveQuery([], [])

    @property
    def is_last(self) -> bool:
        return not (self._cursor.live or self._cursor.ended)

    async def page(self) -> list[Description]:
        cursor = self._cursor
        if cursor.arrivals is None and not await self._catalog_is_whole():
            return []
        await self._store.relay.flush()
        hits, is_caught_up = await self._arrivals()
        hits += await self._merged() if is_caught_up else []
        namespace = self._store.options.namespace
        locations = [keys.location_of(namespace, "", tag=hit.tag) for hit in hits if hit.tag]
        fresh, found = iter(await descriptions.of_those_there(self._store, locations, self._caller)), {}
        for hit in hits:
            described = next(fresh) if hit.tag else None
            # A tombstone has no id. If the run has only just ended, the next page has it from the archive.
            described = hit.archived if described is None or described.is_tombstone else described
            if described and self._query.matches(described, self._store):
                found[described.id] = described
        return list(found.values())

    async def _catalog_is_whole(self) -> bool:
        """Bring the catalog up to date, as far as one page has time for."""
        store, cursor = self._store, self._cursor
        await store.relay.flush()
        claimed = await store.upkeep.settle_due(self._caller)
        cursor.scan = None if claimed.is_scanned else cursor.scan or scanning.START
        for _ in range(_STEPS_IN_A_PAGE):
            cursor.scan = cursor.scan and await scanning.scan(store, cursor.scan, self._caller)
        return cursor.scan is None

    async def _search_archive(self, first: int, before: int, most: int) -> ArchiveHits:
        hits, _ = await self._store.run(
            self._store.relay.catalog, SearchArchive(self._sought, first, most, before), self._caller
        )
        return hits

    async def _arrivals(self) -> tuple[list[_Hit], bool]:
        """Those that have ended since the last page and had not been listed yet, and whether that is all of them."""
        cursor, found = self._cursor, list[_Hit]()
        empty = await self._search_archive(0, 0, 1)
        stop, self._sought = empty.stop, notices.query_of(*self._query, self._store.sealer(""), empty.label_keys)
        if cursor.arrivals is None:
            cursor.arrivals = cursor.ended = stop
            if State.ABSENT < self._query.state < State.COMPLETED:
                cursor.ended = 0
        first, before = cursor.arrivals, min(stop, cursor.arrivals + _ARRIVALS_IN_A_PAGE)
        if not cursor.live:
            return found, True
        cursor.arrivals = before
        while before > first:
            hits = await self._search_archive(first, before, _ARRIVALS_IN_A_PAGE)
            ended = [_hit(self._store, packed, hits.now_ms) for _, packed in hits.hits]
            found += [each for each in ended if each.archived and _place_when_live(each.archived) < cursor.live]
            before = hits.go_on
        return found, cursor.arrivals == stop

    async def _merged(self) -> list[_Hit]:
        cursor, picked = self._cursor, list[_Hit]()
        live, ended = deque[str](), deque[tuple[int, _Hit]]()
        live_go_on, ended_go_on, steps = cursor.live, cursor.ended, 0
        while len(picked) < _PAGE:
            if not live:
                cursor.live = live_go_on
            if not ended:
                cursor.ended = ended_go_on
            if (cursor.live and not live) or (cursor.ended and not ended):
                if (steps := steps + 1) > _STEPS_IN_A_PAGE:
                    break
                if cursor.live and not live:
                    live_go_on = await self._more_live(live)
                else:
                    hits = await self._search_archive(0, cursor.ended, _PAGE)
                    ended += [(at, _hit(self._store, packed, hits.now_ms)) for at, packed in hits.hits]
                    ended_go_on = hits.go_on
            elif live and (not ended or int(live[0][:_TIME_DIGITS], 16) >= ended[0][1].time_us):
                cursor.live = live.popleft()
                picked.append(_Hit(int(cursor.live[:_TIME_DIGITS], 16), cursor.live[_TIME_DIGITS:]))
            elif ended:
                cursor.ended, hit = ended.popleft()
                picked.append(hit)
            else:
                break
        # The archive is in the order in which notices came, and on a Cluster those of two slots may cross.
        return sorted(picked, key=lambda hit: -hit.time_us)

    async def _more_live(self, places: deque[str]) -> str:
        """Add the next places in the live index, and return where to go on after them."""
        query, before = self._query, self._cursor.live
        command = SearchLive(self._sought.terms or [notices.EVERY_EXECUTION], query.since_us, before, _PAGE)
        hits, _ = await self._store.run(self._store.relay.catalog, command, self._caller)
        places += sorted([place for place in hits.places if place < before], reverse=True)
        return hits.go_on


def _place_when_live(described: Description) -> str:
    """That of a copy was later than this, so it may be listed twice."""
    return f"{described.started_us:0{_TIME_DIGITS}x}{keys.tag_of(described.id)}"


def _hit(store: "Store", packed: msgspec.Raw, now_ms: int) -> _Hit:
    """An entry of the archive, which has no description once it has been forgotten."""
    entry = notices.decode_archived(binary(packed))
    age_ms = now_ms - entry.ended_us // 1000
    left_ms = round(store.options.remember_completed * 1000) - age_ms
    shown_ms = Lifetime.EXPIRED_MARKER - age_ms if entry.state == State.EXPIRED else left_ms
    tag = keys.tag_of(entry.id) if age_ms < entry.kept_ms else ""
    return _Hit(entry.ended_us, tag, entry.description(max(shown_ms, 0)) if left_ms > 0 else None)


async def archived(store: "Store", execution: str, caller: Deadline) -> Description | None:
    """What the archive has of the last run under this id, which is more than its tombstone does."""
    await store.relay.flush()
    query: ArchiveQuery = notices.query_for(execution)
    before: int | None = None
    while before != 0:
        hits, _ = await store.run(store.relay.catalog, SearchArchive(query, 0, 1, before), caller)
        if hits.hits:
            return _hit(store, hits.hits[0][1], hits.now_ms).archived
        before = hits.go_on
    return None
