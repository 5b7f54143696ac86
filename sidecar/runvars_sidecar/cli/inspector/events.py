"""Events as the page shows them, in the words of `runvars history`."""

from collections.abc import Iterator
from itertools import islice

from runvars import Change, Event, Execution, HistoryTrimmedError, Operation
from runvars_sidecar.cli.documents import timestamp
from runvars_sidecar.cli.inspecting.differences import Path, differences
from runvars_sidecar.cli.inspecting.screen import Screen, Styled
from runvars_sidecar.cli.inspecting.timeline import trace_link, what_happened
from runvars_sidecar.cli.output import scope_text, visible

_COLUMNS = 200
_EVENTS_IN_A_WINDOW = 60
_CHANGES_SHOWN = 10
_MOST_MARKS = 200


class _PageScreen(Screen):
    """Shortens long values and lists, whether or not the server's own output is a terminal."""

    how_to_see_more = "compare with the revision before to see them"

    def __init__(self) -> None:
        super().__init__()
        self._full = False


def oldest_revision(run: Execution) -> int:
    """The oldest event that is kept, or with none kept one past the newest."""
    try:
        next(run.history(after_revision=0, before_revision=2, max_changes=1), None)
    except HistoryTrimmedError as error:
        return int(error.metadata["oldest_revision"])
    return 1


def window(run: Execution, at: int, newest: int) -> list[Event]:
    """The kept events around a revision. Its neighbours mostly have the same ones, so the timeline stays still."""
    last = min(max(at - 1, 0) // _EVENTS_IN_A_WINDOW * _EVENTS_IN_A_WINDOW + _EVENTS_IN_A_WINDOW, newest)
    after = max(last - _EVENTS_IN_A_WINDOW, 0)
    while True:  # A busy run's history may be trimmed further at each try.
        try:
            return list(run.history(after_revision=after, before_revision=last + 1, max_changes=_CHANGES_SHOWN))
        except HistoryTrimmedError as error:
            after = int(error.metadata["oldest_revision"]) - 1


def event_summary(event: Event, execution: str, trace_url: str | None) -> dict[str, object]:
    """Who made an event, and what it did as lines of styled text."""
    lines = [
        [(visible(it.text), it.style) if isinstance(it, Styled) else (visible(it), "") for it in line]
        for line in what_happened(_PageScreen(), event, _COLUMNS)
    ]
    operations = dict.fromkeys(change.operation.lower() for change in event.changes)
    return {
        "revision": event.revision,
        "time": timestamp(event.time),
        "node": event.node,
        "scope": scope_text(event.scope),
        "caller": event.caller,
        "authenticated_as": event.authenticated_as,
        "idempotency_key": event.idempotency_key,
        "trace_id": event.trace_id,
        "trace_url": trace_link(trace_url, event, execution),
        "lifecycle": event.lifecycle,
        "operations": list(operations),
        "lines": lines,
    }


def number_after(event: Event) -> str | None:
    """The text of the number that the event's last change left in its variable, if it left one."""
    if not event.changes or (change := event.changes[-1]).path or change.masked:
        return None
    text = change.value_json if change.operation is Operation.SET else change.total_json
    return text if text and text[0] in "-0123456789" else None


def changed_parts(event: Event) -> list[dict[str, object]]:
    """The first of the parts that an event's changes wrote, for the page to mark."""
    parts = (
        {"scope": scope_text(change.scope), "name": change.name, "path": list(map(str, path))}
        for change in event.changes
        for path in _paths(change)
    )
    return [dict(part) for part in islice(parts, _MOST_MARKS)]


def _paths(change: Change) -> Iterator[Path]:
    if change.masked:
        return
    if change.operation is Operation.APPEND:
        yield (*change.path, change.length - 1)
    elif change.operation in (Operation.SET, Operation.MERGE) and change.previous_json and change.value_json:
        yield from (it.path for it in differences(change.previous_json, change.value_json, change.path) if it.after)
    elif change.operation is not Operation.DELETE:
        yield change.path
