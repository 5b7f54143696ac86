"""Undoes and redoes changes from history in a draft of their variable."""

from collections.abc import Sequence

from runvars_sidecar.model.drafts import Draft
from runvars_sidecar.model.operations import DELETE, OPERATIONS, Edit
from runvars_sidecar.store.format.events import Change
from runvars_sidecar.store.reads.reader import Reader


def replaces_variable(change: Change) -> bool:
    """Whether the change leaves nothing of what its variable held."""
    return not change.steps and OPERATIONS[change.operation].replaces


def does_nothing(change: Change) -> bool:
    return not (change.existed or OPERATIONS[change.operation].creates)


def _edit(change: Change, value: bytes, previous: bytes) -> Edit:
    return Edit(change.path, change.position, change.length_before, change.growth, value, previous)


async def undone(reader: Reader, changes: Sequence[Change], present: bytes | None) -> bytes | None:
    """What a variable held before these changes, or None if history has dropped something that this needs.

    The variable was there before them. If the last one replaced it, its `present` value is not needed.
    """
    stored = [each.previous if each.existed and OPERATIONS[each.operation].overwrites else "" for each in changes]
    previous = await reader.values(stored, changes)
    if None in previous or not (present or replaces_variable(changes[-1])):
        return None
    draft = Draft(None if replaces_variable(changes[-1]) else present)
    for change, overwritten in zip(reversed(changes), reversed(previous), strict=True):
        if change.existed:
            # Of the operands, only a take's count matters, and growth tells all but its sign.
            OPERATIONS[change.operation].undo(draft, _edit(change, change.value[:1].encode(), overwritten or b""))
        elif not does_nothing(change):
            draft.remove(change.path[: change.reached + 1], -1)
    return draft.json()


async def redo(reader: Reader, changes: Sequence[Change], draft: Draft) -> bool:
    """Make these changes in the draft. Returns False, and makes none, if history has dropped an operand."""
    operands = await reader.values([change.total or change.operand for change in changes], changes)
    if None in operands:
        return False
    for change, operand in zip(changes, operands, strict=True):
        if not does_nothing(change):
            OPERATIONS[change.operation].redo(draft, _edit(change, operand or b"", b""))
    return True


def is_undone_with(earlier: Change, later: Change, *, only_adds: bool) -> bool:
    """Whether undoing a change also undoes the next, so that a long loop's changes need not all be kept in memory."""
    if earlier.steps != later.steps or DELETE.code in (earlier.operation, later.operation):
        return False
    first = OPERATIONS[earlier.operation]
    return first.replaces or (first.creates and only_adds)
