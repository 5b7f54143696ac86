"""Reads an execution as it was at one revision, as records. It is an observer, so it changes and renews nothing."""

import secrets
from collections.abc import AsyncIterator, Sequence
from typing import TYPE_CHECKING, cast

import msgspec
from msgspec import UNSET, Raw

from runvars_sidecar.model.errors import Reason, Refusal, quoted
from runvars_sidecar.model.executions import Lifecycle, State, origin_in
from runvars_sidecar.model.operations import OPERATIONS
from runvars_sidecar.model.secrecy import Secrecy
from runvars_sidecar.store import outcomes
from runvars_sidecar.store.commands import Fetch, Pin, ScanState
from runvars_sidecar.store.commit.lane import Nobody
from runvars_sidecar.store.copying import records
from runvars_sidecar.store.format import codec, events, keys
from runvars_sidecar.store.reads import history
from runvars_sidecar.store.reads.reader import Reader
from runvars_sidecar.store.reads.snapshot import Snapshot
from runvars_sidecar.store.refusals import about, history_trimmed
from runvars_sidecar.store.sealed_fields import labels_in

if TYPE_CHECKING:
    from runvars_sidecar.store.store import Store


def summary_of(described: outcomes.Description) -> records.Summary:
    times = records.time_of(described.started_us), records.time_of(described.changed_us)
    state = cast("records.StateName", State(described.state).name)
    labels = labels_in(described.labels)
    return records.Summary(state, described.revision, *times, described.workflow, described.reason, labels)


class Source:
    """Call `open`, then perhaps `go_back_to` or `go_back_before`, then `header` and `contents`. Close it at the end.

    Unless it is `with_secrets`, it withholds them. `has_withheld` says whether any record so far lacks one.
    """

    def __init__(self, store: "Store", execution: str, *, with_secrets: bool) -> None:
        self.has_withheld = False
        self._withholds = Secrecy.WITHHELD if with_secrets else Secrecy.SECRET
        self._execution = execution
        self._reader = Reader(store, store.locate(execution), Nobody())
        self._snapshots: list[Snapshot] = []

    async def open(self, token: str = "", remembered: str = "") -> None:
        self._head = head = await self._reader.run(ScanState(token, remembered))
        self.state, self.has_state, self.revision = State(head.described.state), head.has_state, head.described.revision
        self.expected_bytes = head.described.size + head.described.history_bytes
        if self.state is State.EXPIRED:
            raise about(self._execution, Reason.EXECUTION_EXPIRED)
        if head.has_state:
            # This pin keeps the oldest events from being trimmed while they wait their turn.
            self._oldest = await self._snapshot(head.oldest - 1)

    def go_back_to(self, revision: int) -> None:
        if not 0 < revision <= self.revision:
            message = f"There is no revision {revision} to fork at; it must be from 1 to {self.revision}."
            raise Refusal(Reason.INVALID_REQUEST, message)
        if revision + 1 < self._head.oldest:
            raise history_trimmed(revision + 1, self._head.oldest)
        self.revision = revision

    async def go_back_before(self, node: str) -> None:
        if self._head.oldest > 1:  # The node's first event may be among those that have gone.
            raise history_trimmed(1, self._head.oldest)
        async for event in history.read_all(self._reader, 0, self.revision):
            if event.node == node:
                self.revision = event.revision - 1
                return
        message = f"The node {quoted(node)} has made no change in {quoted(self._execution)}; its history has the nodes."
        raise Refusal(Reason.INVALID_REQUEST, message)

    def close(self) -> None:
        for snapshot in self._snapshots:
            snapshot.close()

    async def _snapshot(self, revision: int) -> Snapshot:
        command = Fetch(self._reader.token, "", True, True, [], pin=Pin(secrets.token_hex(8), always=True))
        self._snapshots.append(snapshot := Snapshot(self._reader, command, revision, masks=self._withholds))
        await snapshot.open()
        if not snapshot.has_present:
            raise about(self._execution, Reason.EXECUTION_COMPLETED)
        return snapshot

    def header(self) -> records.Header:
        head = self._head
        summary = msgspec.structs.replace(summary_of(self._reader.store.opened(head.described)), revision=self.revision)
        first = min(head.oldest, self.revision + 1) if head.has_state else self.revision + 1
        header = records.Header(records.VERSION, self._execution, summary, head.has_state, first, head.started)
        header.ttl_ms, header.keep_history_ms = (each if each >= 0 else None for each in (head.ttl, head.keep_history))
        header.epoch, header.origin = head.epoch, origin_in(head.described.origin)
        return header

    async def contents(self) -> AsyncIterator[records.AnyRecord]:
        """All but the header."""
        for part in (self._variables, self._receipts, self._history) if self.has_state else ():
            async for record in part():
                yield record
                await self._oldest.keep_pinned()

    def _secrecy(self, secrecy: Secrecy) -> records.SecrecyName:
        is_withheld = secrecy >= self._withholds
        self.has_withheld |= is_withheld
        return "withheld" if is_withheld else records.SECRECIES[secrecy]

    def _events(self) -> AsyncIterator[events.Event]:
        return history.read_all(self._reader, self._head.oldest - 1, self.revision)

    async def _variables(self) -> AsyncIterator[records.Variable]:
        snapshot = await self._snapshot(self.revision)
        nodes = {event.revision: event.node async for event in self._events() if event.node}
        async for stored_name, found in snapshot.everything():
            name, node = stored_name.removeprefix(keys.HIDDEN), nodes.get(found.revision, "")
            yield records.Variable(
                name,
                found.revision,
                Raw(found.value or b""),
                found.scope,
                node,
                name != stored_name,
                self._secrecy(found.secrecy),
            )
        snapshot.close()

    async def _receipts(self) -> AsyncIterator[records.Receipt | records.Epoch]:
        cursor = ""
        while cursor != "0":
            scan = await self._reader.run(ScanState(self._reader.token, cursor=cursor or "0"))
            if not scan.has_state:
                raise about(self._execution, Reason.EXECUTION_COMPLETED)
            for key, shape, whole, outcome in scan.receipts:
                if outcome.revision <= self.revision:
                    key, shape, whole = map(self._reader.sealer.open_name, (key, shape, whole))
                    yield await self._receipt(records.Receipt(key, shape, whole, outcome.revision), outcome)
            for epoch in scan.epochs:
                yield records.Epoch(*epoch)
            cursor = scan.cursor

    async def _kept(self, stored: Sequence[str]) -> list[records.Kept]:
        values = await self._reader.values(stored, None)
        return [None if each is None else [Raw(each)] * bool(each) for each in values]

    async def _receipt(self, receipt: records.Receipt, outcome: outcomes.Written) -> records.Receipt:
        receipt.summary = summary_of(self._reader.store.opened(outcome.description)) if outcome.description else None
        receipt.secrecy = self._secrecy(outcome.secrecy)
        if receipt.secrecy == "withheld":
            receipt.whole = ""
            if outcome.secrecy is Secrecy.WITHHELD or outcome.memo or any(r.total or r.taken for r in outcome.results):
                return receipt
            receipt.secrecy = "secret"  # A repeat is given no value, so it can still be answered.
        receipt.evaluated = await self._kept(outcome.memo)
        for each, taken in zip(
            outcome.results, await self._kept([each.taken for each in outcome.results]), strict=True
        ):
            node = each.earlier_node if isinstance(each.earlier_node, str) else None
            total = self._reader.sealer.open_inline(each.total).decode()
            receipt.results.append(records.Result(each.distance, node, each.length_before, total, each.growth, taken))
        return receipt

    async def _history(self) -> AsyncIterator[records.Event | records.Change]:
        async for event in self._events():
            later = await history.continued_changes(self._reader, event) if event.extras.continued else []
            yield _event(event, later_dropped=later is None)
            for change in await history.with_values(self._reader, history.changes_of(event)):
                yield await self._change(change, event.scope_key, later=False)
            for change in later or ():
                yield await self._change(change, "", later=True)

    async def _change(self, change: events.Change, events_scope: str, *, later: bool) -> records.Change:
        name, secrecy = change.name.removeprefix(keys.HIDDEN), self._secrecy(change.secrecy)
        if secrecy == "withheld":
            change = _without_contents(change)
        value, previous, total = await self._reader.values(
            [change.operand, change.previous, change.total], [change] * 3
        )
        return records.Change(
            OPERATIONS[change.operation].name,
            name,
            keys.scope_of(change.scope_key(events_scope)),
            tuple(change.path),
            Raw(value) if value else UNSET,
            Raw(previous) if previous else UNSET,
            (total or b"").decode(),
            change.previous_revision,
            name != change.name,
            change.length_before,
            change.growth if OPERATIONS[change.operation].gives_a_length else 1,
            change.reached,
            change.position,
            (*(["value"] if value is None else []), *(["previous"] if previous is None else [])),  # type: ignore[arg-type]
            codec.is_partial(change.previous),
            later,
            secrecy,
        )


def _without_contents(change: events.Change) -> events.Change:
    """A path has the secret's keys, so only whether there was one is kept."""
    kept = events.Change(change.operation, change.distance, change.name, change.previous_revision, "", "")
    kept.below, kept.growth = change.below, 0
    if change.steps:
        kept.steps, kept.reached = (0,), int(change.existed)
    return kept


def _event(event: events.Event, *, later_dropped: bool) -> records.Event:
    extras = event.extras
    return records.Event(
        event.revision,
        records.time_of(event.time_us),
        event.node,
        event.caller,
        event.idempotency_key,
        event.trace_ids,
        keys.scope_of(event.scope_key),
        Lifecycle(extras.lifecycle).name if extras.lifecycle else "",  # type: ignore[arg-type]
        extras.reason,
        extras.labels or {},
        origin_in(extras.origin),
        extras.errors,
        extras.closes_scope,
        extras.continued,
        later_dropped,
        extras.identity,
    )
