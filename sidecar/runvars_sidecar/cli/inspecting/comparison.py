"""How the variables of two moments differ: two revisions of an execution, or a fork and its source."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from runvars import Client, Execution, ExecutionInfo, HistoryTrimmedError, Lifecycle, State, Variable
from runvars_sidecar.cli.exits import bad_input
from runvars_sidecar.cli.inspecting.differences import Path, differences
from runvars_sidecar.cli.inspecting.show import peek_below

# Each scope costs two reads of the past. Beyond these, reading everything twice is no slower.
_MOST_EVENTS = 1000
_MOST_SCOPES = 4
_MOST_NAMES = 100

Scope = tuple[str, ...]
Values = dict[tuple[Scope, str], Variable]


class VariableDifference(NamedTuple):
    """A difference in a variable, and which of its sides are masks."""

    scope: Scope
    name: str
    path: Path
    before: str | None
    after: str | None
    before_masked: bool
    after_masked: bool


def _few_changed(run: Execution, scope: Scope, a: int, b: int) -> dict[Scope, set[str]] | None:
    """The names that changed between two revisions, by scope. None if they are many, or history can't name them all."""
    count = abs(a - b)
    if count > _MOST_EVENTS:
        return None
    try:
        events = list(islice(run.history(after_revision=min(a, b)), count))
    except HistoryTrimmedError:
        return None  # Revision 0 and the newest can be read with no history.
    if len(events) < count or any(it.values_omitted or it.lifecycle is Lifecycle.COMPLETED for it in events):
        return None
    changed = defaultdict(set)
    for event in events:
        for change in event.changes:
            if change.scope[: len(scope)] == scope:
                changed[change.scope].add(change.name)
    return changed if len(changed) <= _MOST_SCOPES and sum(map(len, changed.values())) <= _MOST_NAMES else None


def _values_at(run: Execution, scope: Scope, revision: int | None, only: dict[Scope, set[str]] | None) -> Values:
    if only is None:
        snapshots = [peek_below(run, scope, revision)]
    else:
        snapshots = [
            run.scope(*held_in).read(*names, peek=True, local_only=True, at_revision=revision)
            for held_in, names in only.items()
        ]
    return {(it.scope, it.name): it for snapshot in snapshots for it in snapshot.variables}


def _compare(old: Values, new: Values, shared_up_to: int) -> Iterator[VariableDifference]:
    """All masks are alike, so a secret is the same only if both sides have it from one revision that they share."""
    for scope, name in sorted(old.keys() | new.keys()):
        was, now = old.get((scope, name)), new.get((scope, name))
        before, after = was.value_json if was else None, now.value_json if now else None
        masks = bool(was and was.masked), bool(now and now.masked)
        if not any(masks):
            yield from (VariableDifference(scope, name, *it, *masks) for it in differences(before, after))
        elif not (was and now and was.revision == now.revision <= shared_up_to):
            yield VariableDifference(scope, name, (), before, after, *masks)


def between_revisions(run: Execution, scope: Scope, a: int, b: int, newest: int) -> Iterator[VariableDifference]:
    """How a scope and those below it differ at revision `b` from what they were at `a`."""
    changed = _few_changed(run, scope, a, b) if max(a, b) <= newest else None
    return _compare(_values_at(run, scope, a, changed), _values_at(run, scope, b, changed), newest)


def from_source(client: Client, fork: ExecutionInfo, scope: Scope) -> Iterator[VariableDifference]:
    """How a fork differs from its source, each as it is now or as it ended."""
    if not fork.origin or fork.origin.imported:
        raise bad_input("This run is not a fork, so it has no source. Compare two of its revisions instead.")
    source, copy = client.execution(fork.origin.execution), client.execution(fork.id)
    for name, info in (("source", source.describe()), ("fork", fork)):
        if info.state in (State.COMPLETED, State.EXPIRED) and not info.history_bytes:
            raise bad_input(f"The {name} has ended, and its variables are no longer kept.")
    return _compare(_values_at(source, scope, None, None), _values_at(copy, scope, None, None), fork.origin.revision)
