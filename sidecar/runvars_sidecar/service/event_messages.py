"""Stored events as the API shows them, and which of them a request asks for."""

from runvars.v1 import history_pb2
from runvars_sidecar.model import names
from runvars_sidecar.model.limits import Limits
from runvars_sidecar.model.span_ids import nth_span_id
from runvars_sidecar.service.page_tokens import PAGE_BYTES
from runvars_sidecar.store import keys, layout
from runvars_sidecar.store.commands import APPEND, DELETE, INCREMENT, LARGEST_NUMBER, SET
from runvars_sidecar.store.events import Change, Event


def after_revision(request: history_pb2.GetHistoryRequest | history_pb2.WatchRequest) -> int | None:
    """Where the request asks to start, if it says."""
    return min(request.after_revision, LARGEST_NUMBER) if request.HasField("after_revision") else None


class Filter:
    """An EventFilter, ready to test events."""

    def __init__(self, asked: history_pb2.EventFilter, limits: Limits) -> None:
        names.check_scope(asked.scope, limits)
        self._names = frozenset(asked.names)
        self._scope = keys.scope_key(tuple(asked.scope))
        self._node = asked.node
        self._operations = frozenset(operation or SET for operation in asked.operations)

    def passes(self, event: Event) -> bool:
        if self._node and event.node != self._node:
            return False
        names, operations = self._names, self._operations
        scope = "" if event.scope_key.startswith(self._scope) else self._scope
        closed = event.particulars.get("closed_scope")
        if not (names or operations) and (not scope or (closed and scope.startswith(closed))):
            return True
        if closed and event.particulars.get("unlisted"):
            return (not scope or scope.startswith(closed)) and (not operations or DELETE in operations)
        return any(
            (not names or change.name in names)
            and (not operations or change.operation in operations)
            and change.scope_key.startswith(scope)
            for change in _visible(event)
        )


def _visible(event: Event) -> list[Change]:
    return [change for change in event.changes if not change.name.startswith(keys.HIDDEN)]


def event_message(event: Event) -> history_pb2.Event:
    """The event, without as many values as it takes to fit a page."""
    particulars, span_id = event.particulars, event.trace_ids[32:]
    closed = particulars.get("closed_scope", "")
    message = history_pb2.Event(
        revision=event.revision,
        node=event.node,
        caller=event.caller,
        idempotency_key=event.idempotency_key,
        trace_id=event.trace_ids[:32],
        span_id=span_id,
        scope=keys.scope_of(event.scope_key),
    )
    message.time.FromMicroseconds(event.time_us)
    if particulars:
        message.values_omitted = particulars.get("unlisted", False)
        message.lifecycle = particulars.get("lifecycle", 0)
        message.reason = particulars.get("reason", "")
        message.closed_scope.extend(keys.scope_of(closed))
        for index, key, text in particulars.get("errors", ()):
            message.errors.add(index=index, key=key, message=text)
    for step, change in enumerate(_visible(event)):
        appended = change.operation == APPEND
        if change.value is False or (change.previous is False and not appended):
            message.values_omitted = True
        message.changes.add(
            operation=change.operation,
            name=change.name,
            scope=keys.scope_of(change.scope_key),
            value_json=change.value or "" if appended else layout.as_json(change.value or ""),
            previous_json=layout.as_json(change.previous or ""),
            previous_revision=change.previous_revision,
            total_json=change.figure if change.operation == INCREMENT else "",
            length=change.figure + 1 if appended else 0,
            span_id=nth_span_id(span_id, step) if step and span_id and not closed else span_id,
        )
    for field in ("previous_json", "value_json"):
        if message.ByteSize() <= PAGE_BYTES:
            break
        message.values_omitted = True
        for shown in message.changes:
            shown.ClearField(field)
    return message
