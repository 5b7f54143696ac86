"""What variables held at an earlier revision, worked out from history."""

from dataclasses import dataclass, field

from runvars_sidecar.model.errors import Reason, Refusal, quoted
from runvars_sidecar.store import layout
from runvars_sidecar.store.commands import APPEND, DELETE, INCREMENT, MERGE, SET
from runvars_sidecar.store.events import Change, Event


@dataclass(slots=True)
class Version:
    """How to get a variable's earlier value, in its stored form.

    Start from `base` or, if no later change replaced the whole value, from the present. Then cut it to `count` lines
    and put back `lines`. That also mends a present that was read in several steps while it changed.
    """

    revision: int
    base: str | None = None
    count: int | None = None
    lines: dict[str, str] = field(default_factory=dict)
    lost: bool = False

    def text(self, present: str) -> str:
        start = present if self.base is None else self.base
        if self.count is None:
            return start
        kind, *lines = start.split("\n")
        del lines[self.count :]
        if self.lines:
            lines = [self.lines.get(_key_of(line), line) for line in lines]
        return "\n".join([kind, *lines])


def _key_of(line: str) -> str:
    return line.partition("\t")[0]


def _variable_key(change: Change) -> str:
    return f"{change.scope_key}\x00{change.name}"


def too_large_for_history(what: str) -> Refusal:
    return Refusal(
        Reason.HISTORY_TRIMMED, f"What {what} held at that revision was too large for history; read a later revision."
    )


class Past:
    """The variables that differ between one revision and a later one, by key. A revision of 0 means absent."""

    def __init__(self) -> None:
        self.versions: dict[str, Version] = {}
        self._unlisted_scopes: list[str] = []

    def undo(self, event: Event) -> None:
        """Take in the next event after the revision."""
        if event.particulars.get("unlisted"):
            self._unlisted_scopes.append(event.particulars["closed_scope"])
        for change in event.changes:
            key = _variable_key(change)
            version = self.versions.get(key) or self.versions.setdefault(key, Version(change.previous_revision))
            if not version.revision or version.base is not None or version.lost:
                continue
            if change.previous is False and change.operation != APPEND:
                version.lost = True
            elif change.operation not in (APPEND, MERGE):
                version.base = change.previous
            else:
                version.count = change.figure if version.count is None else version.count
                for line in (change.previous or "").split("\n")[1:]:
                    version.lines.setdefault(_key_of(line), line)

    def check_listed(self, scope_key: str, *, below: bool = False) -> None:
        """Refuse if this scope, or with `below` one under it, was closed with too many variables to list them."""
        for closed in self._unlisted_scopes:
            if scope_key.startswith(closed) or (below and closed.startswith(scope_key)):
                raise too_large_for_history("a scope that was closed since")

    def version(self, key: str) -> Version | None:
        """The variable's version if it has changed since."""
        scope_key, _, name = key.partition("\x00")
        self.check_listed(scope_key)
        version = self.versions.get(key)
        if version is not None and version.lost:
            raise too_large_for_history(quoted(name))
        return version


class Replay:
    """Rebuilds variables from the first event on, for a completed execution, which has no present to undo from."""

    def __init__(self) -> None:
        # Each value is its kind, or a scalar's JSON, followed by its lines, by key or by number. None: not kept.
        self._values: dict[str, tuple[int, dict[str | int, str] | None]] = {}

    def redo(self, event: Event) -> None:
        if event.particulars.get("unlisted"):
            closed = event.particulars["closed_scope"]
            self._values = {key: value for key, value in self._values.items() if not key.startswith(closed)}
        for change in event.changes:
            key = _variable_key(change)
            _, lines = self._values.pop(key, (0, {}))
            if change.operation != DELETE:
                self._values[key] = event.revision, self._after(change, lines)

    @staticmethod
    def _after(change: Change, lines: dict[str | int, str] | None) -> dict[str | int, str] | None:
        if change.operation == INCREMENT:
            return {"": change.figure}
        if change.value is False or (lines is None and change.operation != SET):
            return None
        if change.operation == SET and change.value[0] not in "[{":
            return {"": change.value}
        lines = {} if change.operation == SET or lines is None else lines
        kind, *added = ("[", change.value) if change.operation == APPEND else layout.lines_of(change.value)
        lines[""] = kind
        for line in added:
            lines[_key_of(line) if kind == "{" else len(lines)] = line
        return lines

    def past(self) -> Past:
        past = Past()
        for key, (revision, lines) in self._values.items():
            past.versions[key] = Version(revision, "\n".join((lines or {}).values()), lost=lines is None)
        return past
