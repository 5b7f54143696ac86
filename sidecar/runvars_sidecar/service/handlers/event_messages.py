"""Stored events as the API shows them, and which of them a request asks for."""

from collections.abc import Sequence
from typing import Any

from runvars.v1 import history_pb2
from runvars_sidecar.model import names
from runvars_sidecar.model.change_filter import ChangeFilter
from runvars_sidecar.model.limits import Limits
from runvars_sidecar.model.operations import DELETE, INCREMENT, OPERATIONS, SET
from runvars_sidecar.model.secrecy import MASK
from runvars_sidecar.model.span_ids import nth_span_id
from runvars_sidecar.service.handlers.executions import origin_message
from runvars_sidecar.service.handlers.page_tokens import PAGE_BYTES
from runvars_sidecar.store.commands import LARGEST_NUMBER
from runvars_sidecar.store.format import codec, keys
from runvars_sidecar.store.format.events import Change, Event
from runvars_sidecar.store.format.sealing import Unsealed
from runvars_sidecar.store.reads import history
from runvars_sidecar.store.reads.reader import Reader

EVENTS_IN_A_STEP = 32
"""Making this many messages takes about a millisecond, during which other calls wait."""


def after_revision(request: history_pb2.GetHistoryRequest | history_pb2.WatchRequest) -> int | None:
    """Where the request asks to start, if it says."""
    return min(request.after_revision, LARGEST_NUMBER) if request.HasField("after_revision") else None


class Filter:
    """An EventFilter, ready to test events. A watch has it pass `every_lifecycle_event` as well."""

    def __init__(self, asked: history_pb2.EventFilter, limits: Limits, *, every_lifecycle_event: bool = False) -> None:
        names.check_scope(asked.scope, limits)
        self._node = asked.node
        self._every_lifecycle_event = every_lifecycle_event
        operations = frozenset(operation or SET.code for operation in asked.operations)
        self._changes = ChangeFilter(asked.names, operations, keys.scope_key(tuple(asked.scope)))

    def passes(self, event: Event) -> bool:
        if self._every_lifecycle_event and event.extras.lifecycle:
            return True
        if self._node and event.node != self._node:
            return False
        wanted, scope, closes = self._changes, event.scope_key, event.extras.closes_scope
        in_scope = wanted.covers(scope) or (closes and wanted.scope[: len(scope)] == scope)
        if not (wanted.paths or wanted.operations) and (in_scope or self._has_a_failed_row_in_scope(event)):
            return True
        if closes and event.extras.continued:
            return in_scope and (not wanted.operations or DELETE.code in wanted.operations)
        changes = _visible(event.changes)
        return any(
            wanted.selects(it.name, () if it.secrecy else it.path, it.operation, it.scope_key(scope), scope)
            for it in changes
        )

    def _has_a_failed_row_in_scope(self, event: Event) -> bool:
        return any(self._changes.covers(event.scope_key + keys.scope_key((key,))) for _, key, _ in event.extras.errors)


class EventPacker:
    """Adds the events that pass a filter to a reply's list, until it has `enough` bytes or the page is full."""

    def __init__(self, messages: Any, wanted: Filter, enough: int = PAGE_BYTES, *, max_changes: int = 0) -> None:
        self.is_full = False
        self._messages = messages
        self._wanted = wanted
        self._max_changes = max_changes
        self._room, self._spare = PAGE_BYTES, PAGE_BYTES - enough

    async def add(self, reader: Reader, events: Sequence[Event]) -> Event | None:
        """Returns the last event that was dealt with, if any."""
        last = None
        for event in events:
            if self._wanted.passes(event):
                message = await _event_message(reader, event, self._max_changes)
                self._room -= message.ByteSize() + 8
                self.is_full = self._room < 0
                if self.is_full and self._messages:
                    break
                self._messages.append(message)
            last = event
            if self._room < self._spare:
                break
        return last


def _visible(changes: Sequence[Change]) -> list[Change]:
    return [change for change in changes if not change.name.startswith(keys.HIDDEN)]


def _masked(change: Change) -> Change:
    """The change with nothing of its variable's contents, of which its path is a part."""
    mask, code = Unsealed(MASK.decode()), change.operation
    value = "" if code == DELETE.code else mask
    masked = Change(code, change.distance, change.name, change.previous_revision, value, mask)
    masked.total, masked.below, masked.growth = mask if code == INCREMENT.code else "", change.below, 0
    masked.reached, masked.secrecy = 0 if change.existed else -1, change.secrecy
    return masked


def _previous(change: Change) -> str | None:
    """The stored value that the change replaced, "" for none, or None if there is no whole one to show."""
    if not (change.existed and OPERATIONS[change.operation].overwrites):
        return ""
    return None if codec.is_partial(change.previous) else change.previous


async def _values(reader: Reader, changes: Sequence[Change]) -> list[list[bytes | None]]:
    """The changes' values, and their previous ones. None stands for one that is not kept, or that no page would fit."""
    columns, room = [], PAGE_BYTES
    for column in ([change.operand for change in changes], [_previous(change) for change in changes]):
        room -= sum([codec.size_of(stored or "") for stored in column])
        wanted = [stored if room >= 0 or not stored else None for stored in column]
        loaded = await reader.values([stored or "" for stored in wanted], changes)
        columns.append([None if stored is None else data for stored, data in zip(wanted, loaded, strict=True)])
    return columns


async def _event_message(reader: Reader, event: Event, max_changes: int) -> history_pb2.Event:
    """The event, without as many values as it takes to fit a page."""
    extras, span_id = event.extras, event.trace_ids[32:]
    message: Any = history_pb2.Event(
        revision=event.revision,
        node=event.node,
        caller=event.caller,
        idempotency_key=event.idempotency_key,
        trace_id=event.trace_ids[:32],
        span_id=span_id,
        authenticated_as=extras.identity,
        scope=keys.scope_of(event.scope_key),
    )
    message.time.FromMicroseconds(event.time_us)
    message.lifecycle, message.reason = extras.lifecycle, extras.reason
    if extras.labels:
        message.labels.update(extras.labels)
    if extras.origin:
        message.origin.CopyFrom(origin_message(extras.origin))
    if extras.closes_scope:
        message.closed_scope.extend(message.scope)
        message.values_omitted = extras.continued
    for index, key, text in extras.errors:
        message.errors.add(index=index, key=key, message=text)
    changes = _visible(await history.with_values(reader, history.changes_of(event)) if extras.values else event.changes)
    if 0 < max_changes < len(changes):
        message.changes_left_out, changes = len(changes) - max_changes, changes[:max_changes]
    changes = [_masked(change) if change.secrecy else change for change in changes]
    for step, (change, value, previous) in enumerate(zip(changes, *await _values(reader, changes), strict=True)):
        if value is None or previous is None:
            message.values_omitted = True
        message.changes.add(
            operation=change.operation,
            name=change.name,
            scope=keys.scope_of(change.scope_key(event.scope_key)),
            value_json=value,
            previous_json=previous,
            previous_revision=change.previous_revision,
            total_json=reader.sealer.of(change.name).open_inline(change.total) if change.total else None,
            length=change.length_before + change.growth if OPERATIONS[change.operation].gives_a_length else 0,
            path=map(str, change.path),
            masked=bool(change.secrecy),
            span_id=nth_span_id(span_id, step).hex() if step and span_id and not extras.closes_scope else span_id,
        )
    for field in ("previous_json", "value_json"):
        if message.ByteSize() <= PAGE_BYTES:
            break
        message.values_omitted = True
        for shown in message.changes:
            shown.ClearField(field)
    return message  # type: ignore[no-any-return]
