"""Finding one variable's changes without reading all of history.

A variable has the revision of its last change, and each change that of the one before. Only where the variable was
absent is there nothing to follow, so that history has to be searched.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice

from runvars import Event, Execution, HistoryTrimmedError

_AROUND_A_CHANGE = 128
_SEARCHED_AT_ONCE = 10_000


@dataclass(slots=True)
class Changes:
    """Newest first, and without their events' other changes. Any more are before the revision `older`."""

    events: list[Event] = field(default_factory=list)
    older: int | None = None


def changes_to(run: Execution, scope: tuple[str, ...], name: str, before: int | None, most: int) -> Changes:
    """Changes to the variable of this very scope. It gives fewer than the `most` rather than search for long."""
    newest = run.describe().revision
    if before is None:
        present = run.scope(*scope).read(name, peek=True, local_only=True).variables
        last, is_known = (present[0].revision, True) if present else (newest, False)
    else:
        last, is_known = min(before - 1, newest), False
    found, trimmed_to, searched = Changes(), 0, 0
    while last > trimmed_to:
        if searched >= _SEARCHED_AT_ONCE:
            found.older = last + 1
            break
        # A search starts small too, since the first change that it finds leads to the others.
        after = max(last - (_AROUND_A_CHANGE if is_known else _AROUND_A_CHANGE + searched), trimmed_to)
        searched += 0 if is_known else last - after
        try:
            events = list(islice(_between(run, scope, name, after, last), most + 1 - len(found.events)))
        except HistoryTrimmedError as error:
            trimmed_to = int(error.metadata["oldest_revision"]) - 1
            continue
        found.events += events
        if len(found.events) > most:
            found.older = found.events.pop().revision + 1
            break
        previous = next((event.changes[0].previous_revision for event in reversed(events) if event.changes), 0)
        is_known = 0 < previous <= after
        last = previous if is_known else after
    return found


def _between(run: Execution, scope: tuple[str, ...], name: str, after: int, last: int) -> Iterator[Event]:
    for event in run.history(name, scope=scope, after_revision=after, before_revision=last + 1, newest_first=True):
        own = [change for change in event.changes if (change.scope, change.name) == (scope, name)]
        if own or (event.closed_scope and event.values_omitted):
            yield replace(event, changes=own)
