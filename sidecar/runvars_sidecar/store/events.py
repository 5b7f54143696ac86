"""Reading an execution's history."""

from collections.abc import AsyncIterator, Callable
from typing import Any, NamedTuple

from runvars_sidecar.store import layout
from runvars_sidecar.store.commands import Events
from runvars_sidecar.store.refusals import history_trimmed
from runvars_sidecar.store.store import Patience, Store


class Change(NamedTuple):
    """What one mutation changed. A value is in its stored form, empty if there is none, and False if it was not kept.

    An append's value is plain JSON. `figure` is an increment's total, or the count before an append or merge.
    """

    operation: int
    scope_key: str
    name: str
    previous_revision: int
    value: Any
    previous: Any
    figure: Any


class Event(NamedTuple):
    """One revision. `particulars` may have lifecycle, reason, errors, closed_scope, and unlisted for its changes."""

    revision: int
    time_us: int
    node: str
    caller: str
    idempotency_key: str
    trace_ids: str
    changes: list[Change]
    scope_key: str
    particulars: dict[str, Any]


class Page(NamedTuple):
    """Some events, with where the execution stood when they were read."""

    revision: int
    state: int
    oldest: int
    changed_us: int
    expires_at_ms: int
    expires_in_ms: int
    events: list[Event]
    token: str


def _change(fields: list[Any]) -> Change:
    fields[4], fields[5] = fields[4] and layout.joined(fields[4]), fields[5] and layout.joined(fields[5])
    return Change._make(fields)


async def read_page(
    store: Store, execution: str, command: Events, patience: Patience, on_queued: Callable[[], None] | None = None
) -> Page:
    """As many events as one step gives. They start at the oldest that is kept, whatever was asked."""
    queued = store.run(execution, command, patience)
    if on_queued:
        on_queued()
    outcome, token = await queued
    events = [
        Event._make([*event[:6], list(map(_change, event[6])), event[7], (len(event) > 8 and event[8]) or {}])
        for event in outcome[7]
    ]
    return Page._make([*outcome[1:7], events, token])


async def read_all(
    store: Store, execution: str, token: str, after: int, up_to: int, patience: Patience
) -> AsyncIterator[Event]:
    """Every event in a span of revisions, or HISTORY_TRIMMED."""
    while after < up_to:
        page = await read_page(store, execution, Events(token, True, after, up_to), patience)
        if page.oldest > after + 1:
            raise history_trimmed(after + 1, page.oldest)
        for event in page.events:
            yield event
        after += len(page.events)
