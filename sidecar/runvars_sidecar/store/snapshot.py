"""An execution's variables at one revision, however many steps it takes to read them.

Each step reads the present. If that has moved on, history says which variables changed and what they held.
"""

from collections.abc import AsyncIterator, Callable, Sequence
from itertools import groupby
from typing import Any

from runvars_sidecar.model.errors import Reason, Refusal
from runvars_sidecar.model.names import Scope
from runvars_sidecar.store import events, keys, layout
from runvars_sidecar.store.commands import Fetch, State
from runvars_sidecar.store.past import Past, Replay
from runvars_sidecar.store.refusals import history_trimmed
from runvars_sidecar.store.store import Patience, Store
from runvars_sidecar.store.wants import Found, Want, parts_of

_WANTS_AT_ONCE = 2000
_ASKED_AT_ONCE = 512 * 1024
_KEYS_AT_ONCE = 2000


def _variable_of(want: Want) -> tuple[Scope, str, bool]:
    return want.scope, want.name, want.local_only


class Snapshot:
    """The first step fixes `revision`, unless one is given, and sets `state`, `token`, `started_us` and `workflow`.

    `on_queued` is called once that step has its place among the execution's commands.
    """

    def __init__(
        self,
        store: Store,
        execution: str,
        patience: Patience,
        *,
        token: str = "",
        remembered: str = "",
        must_exist: bool = False,
        observer: bool = False,
        revision: int | None = None,
        lease: tuple[str | None, int] = (None, 0),
        on_queued: Callable[[], None] | None = None,
    ) -> None:
        self.patience = patience
        self.token = token
        self.revision = revision or 0
        self.state = self.started_us = 0
        self.workflow = ""
        self.is_open = False
        self._store = store
        self._execution = execution
        self._must_exist = must_exist
        self._observer = observer
        self._remembered = remembered
        self._pinned = revision is not None
        self._lease = lease
        self._on_queued = on_queued
        self._past = Past()
        self._undone_to = self._present = 0
        self._has_present = True

    async def open(self) -> None:
        """Take the first step, if nothing has yet."""
        if not self.is_open:
            await self._step([], [])

    async def _step(self, wants: list[tuple[Any, ...]], ranges: list[tuple[str, str, int]]) -> tuple[Any, Any]:
        if self._has_present:
            command = Fetch(self.token, self._must_exist, self._observer, wants, ranges, *self._lease, self._remembered)
            queued = self._store.run(self._execution, command, self.patience, 64 * len(wants))
            if not self.is_open and self._on_queued:
                self._on_queued()
            (_, self._present, state, started_us, workflow, found, listed), token = await queued
            if not self.is_open:
                self.state, self.token, self.started_us, self.workflow = state, token, started_us, workflow
                await self._fix_revision()
            elif state >= State.COMPLETED:
                raise history_trimmed(self.revision + 1, self._present + 1)
            if self._has_present:
                return found, listed
        return [False] * len(wants), [[] for _ in ranges]

    async def _fix_revision(self) -> None:
        self.is_open, self._lease = True, (None, 0)
        self._has_present = State.ABSENT < self.state < State.COMPLETED
        if not self._pinned or self.state == State.ABSENT:
            self.revision = self._present
        elif self.revision > self._present:
            message = f"There is no revision {self.revision} yet; the newest is {self._present}."
            raise Refusal(Reason.INVALID_REQUEST, message)
        elif not self._has_present and (self.revision < self._present or self.state == State.EXPIRED):
            replay = Replay()
            async for event in self._events(0, self.revision):
                replay.redo(event)
            self._past = replay.past()
        self._undone_to = self.revision if self._has_present else self._present

    def _events(self, after: int, up_to: int) -> AsyncIterator[events.Event]:
        return events.read_all(self._store, self._execution, self.token, after, up_to, self.patience)

    async def _catch_up(self) -> None:
        """Learn what changed between the revision and the last step."""
        if self._undone_to < self._present:
            async for event in self._events(self._undone_to, self._present):
                self._past.undo(event)
            self._undone_to = self._present

    def _has_changed(self, want: Want) -> bool:
        return self._undone_to != self.revision and any(
            self._past.version(keys.variable_key(scope, want.name)) for scope in want.scopes()
        )

    async def read(self, wants: Sequence[Want]) -> AsyncIterator[Found | None]:
        """What each want finds, in order. Neighbours that lead into the same value share its fetching and parsing."""
        done = 0
        while done < len(wants):
            # Each want carries its scope, which may be long.
            most = min(_WANTS_AT_ONCE, _ASKED_AT_ONCE // len(keys.variable_key(*wants[done][:2])) + 1)
            groups = [(asked, list(same)) for asked, same in groupby(wants[done : done + most], Want.for_script)]
            answers, _ = await self._step([asked for asked, _ in groups], [])
            at = 0
            while at < len(answers):
                same, answer = groups[at][1], answers[at]
                want, found, at = same[0], None, at + 1
                stored = answer and await self._to_the_end(want, answer)
                await self._catch_up()
                if changed := self._has_changed(want):
                    while at < len(groups) and _variable_of(groups[at][1][0]) == _variable_of(want):
                        same += groups[at][1]
                        at += 1
                    found = await self._as_it_was(want)
                elif answer:
                    found = Found(layout.as_json(stored), want.scope[: len(want.scope) - answer[0]], answer[1])
                narrowed = not changed and layout.is_in_lines(stored or "")
                for part in parts_of(found, same, narrowed=narrowed) if found else [None] * len(same):
                    yield part
                done += len(same)

    async def _to_the_end(self, want: Want, answer: list[Any]) -> str:
        """An answer's text, with the lines that its step had no room for."""
        distance, _, text, next_line = answer
        scope_key = keys.scope_key(want.scope[: len(want.scope) - distance])
        stop = want.slice[1] if want.slice and not want.path else None
        pieces = [layout.joined(text)]
        while next_line:
            (more,), _ = await self._step([(scope_key, True, want.name, None, next_line, stop)], [])
            # If the variable was replaced meanwhile, this is nonsense, which history then overrules.
            pieces.append(layout.joined(more[2])[1:] if more else "")
            next_line = more and more[3]
        return "".join(pieces)

    async def _as_it_was(self, want: Want) -> Found | None:
        """The whole of the wanted variable."""
        for scope in want.scopes():
            key = keys.variable_key(scope, want.name)
            version, revision, stored = self._past.version(key), 0, ""
            if version is None or (version.revision and version.base is None):
                whole = Want(scope, want.name, local_only=True)
                (answer,), _ = await self._step([whole.for_script()], [])
                if answer:
                    revision, stored = answer[1], await self._to_the_end(whole, answer)
                await self._catch_up()
                version = self._past.version(key)
            if version is not None:
                revision, stored = version.revision, version.text(stored) if version.revision else ""
            if revision:
                return Found(layout.as_json(stored), scope, revision)
        return None

    async def visible(
        self, scope: Scope, *, local_only: bool = False, first_name: str = ""
    ) -> AsyncIterator[tuple[str, Found]]:
        """The variables that a scope sees, by name, from `first_name` on."""
        scopes = Want(scope, "", local_only=local_only).scopes()
        prefixes = [keys.variable_key(each, "") for each in scopes]
        first = first_name or " "  # Hidden names sort before every other.
        while first:
            spans = [(prefix + first, prefix[:-1] + "\x01") for prefix in prefixes]
            listings = await self._list(spans)
            ends = [end.partition("\x00")[2] for _, end in listings if end]
            last = min(ends, default="")
            self._past.check_listed(keys.scope_key(scope))
            known: dict[str, Found | None] = {}
            for each, prefix, (listed, _) in zip(scopes, prefixes, listings, strict=True):
                for key, entry in listed.items():
                    name = key[len(prefix) :]
                    if name not in known and (not last or name <= last):
                        known[name] = entry and Found(layout.as_json(entry[1]), each, entry[0])
            entries = [(Want(scope, name, local_only=local_only), known[name]) for name in sorted(known)]
            async for variable in self._filled(entries):
                yield variable
            first = last and last + "\x00"

    async def some_names(self, scope: Scope, most: int) -> list[str]:
        """The first names in the scope and in each around it, as they are now rather than at the revision."""
        prefixes = [keys.variable_key(each, "") for each in Want(scope, "").scopes()]
        ranges = [(f"[{prefix} ", f"({prefix[:-1]}\x01", most // len(prefixes) + 1) for prefix in prefixes]
        _, answers = await self._step([], ranges)
        return [key.partition("\x00")[2] for answer in answers for key, _, _ in answer]

    async def below(self, scope: Scope, first_key: str = "") -> AsyncIterator[tuple[str, Found]]:
        """The variables of the scopes under this one, by scope and then name, from the variable key `first_key` on."""
        scope_key = keys.scope_key(scope)
        first = max(first_key, scope_key + "\x01")
        while first:
            ((listed, end),) = await self._list([(first, scope_key and scope_key[:-1] + "\x02")])
            self._past.check_listed(scope_key, below=True)
            entries = []
            for key in sorted(listed):
                inner, _, name = key.partition("\x00")
                if not name.startswith(keys.HIDDEN):
                    each, entry = keys.scope_of(inner), listed[key]
                    found = entry and Found(layout.as_json(entry[1]), each, entry[0])
                    entries.append((Want(each, name, local_only=True), found))
            async for variable in self._filled(entries):
                yield variable
            first = end and end + "\x00"

    async def _list(self, spans: list[tuple[str, str]]) -> list[tuple[dict[str, tuple[int, str] | None], str]]:
        """For each span of keys (first, stop or ""), those that may have been there, and the last if more follow.

        A key comes with its revision and stored value where one step settled them.
        """
        count = max(_KEYS_AT_ONCE // len(spans), 50)
        _, answers = await self._step([], [(f"[{first}", f"({stop}" if stop else "+", count) for first, stop in spans])
        await self._catch_up()
        listings = []
        for (first, stop), answer in zip(spans, answers, strict=True):
            listed = {key: (revision, stored) if revision else None for key, revision, stored in answer}
            end = answer[-1][0] if len(answer) == count else ""
            bound = end + "\x00" if end else stop
            listed |= {key: None for key in self._past.versions if first <= key and (not bound or key < bound)}
            listings.append((listed, end))
        return listings

    async def _filled(self, entries: list[tuple[Want, Found | None]]) -> AsyncIterator[tuple[str, Found]]:
        unsettled = self.read([want for want, found in entries if found is None])
        for want, settled in entries:
            if found := settled or await anext(unsettled):
                yield want.name, found
