"""An execution's variables at one revision, however many steps it takes to read them.

Each step reads the present. If that has moved on, history says which variables changed and what they held.
"""

import time
from collections.abc import AsyncIterator, Callable, Sequence
from itertools import groupby
from typing import NoReturn

import msgspec

from runvars_sidecar.model.errors import Reason, Refusal, quoted
from runvars_sidecar.model.executions import State
from runvars_sidecar.model.names import Scope
from runvars_sidecar.model.secrecy import MASK, Secrecy, withheld
from runvars_sidecar.store import outcomes
from runvars_sidecar.store.commands import Fetch, Pin, Target, Unpin
from runvars_sidecar.store.commit.lane import Nobody
from runvars_sidecar.store.format import codec, keys
from runvars_sidecar.store.format.constants import Lifetime
from runvars_sidecar.store.reads import history
from runvars_sidecar.store.reads.past import Past
from runvars_sidecar.store.reads.reader import LazyValues, Reader
from runvars_sidecar.store.reads.targets import Found, ReadTarget, Value
from runvars_sidecar.store.refusals import about, history_trimmed, value_not_kept

_TARGETS_AT_ONCE = 256
_ASKED_AT_ONCE = 256 * 1024
_KEYS_AT_ONCE = 160
_ABSENT = outcomes.Found(0, 0, "")

_Range = tuple[str, str, int]
_Settled = tuple[int, str] | None
"""A variable's revision and stored value, if the step that listed it settled them."""


def _variable_of(target: ReadTarget) -> tuple[Scope, str, bool]:
    return target.scope, target.name, target.local_only


def _size_of(target: ReadTarget) -> int:
    return len(keys.variable_key(target.scope, target.name)) + sum(map(len, target.path))


class Snapshot:
    """The first step fixes `revision`, unless one is given, and sets `state`, `token`, `started_us` and `workflow`.

    `command` has what goes with that step, such as the caller's tokens, a lease or a pin. `on_queued` is called once
    the step has its place among the execution's commands. With a pin, call `close` at the end.

    A variable with at least the secrecy that it `masks` is found as the mask. Any other that is withheld is refused.
    """

    def __init__(
        self,
        reader: Reader,
        command: Fetch,
        revision: int | None = None,
        on_queued: Callable[[], None] | None = None,
        *,
        masks: Secrecy | None = None,
    ) -> None:
        self.reader = reader
        self.token = command.token
        self.revision = revision or 0
        self.state = self.started_us = 0
        self.workflow = ""
        self.is_open = self.is_pinned = False
        self.has_present = True
        self._command, self._masks = command, masks
        self._revision_given = revision is not None
        self._on_queued = on_queued
        self._past = Past()
        self._undone_to = self._present = 0
        self._stepped_at = 0.0
        if command.pin:
            command.pin.revision = revision

    async def open(self) -> None:
        """Take the first step, if nothing has yet."""
        if not self.is_open:
            await self._step([])

    async def keep_pinned(self) -> None:
        """Renew the pin if that is due, for a reader that takes no other steps."""
        if time.monotonic() > self._stepped_at + Lifetime.PIN / 1000 / 4:
            await self._step([])

    def close(self) -> None:
        """Let go of the pin."""
        if self.is_pinned and self._command.pin:
            self.is_pinned = False
            self.reader.store.submit(self.reader.location, Unpin(self._command.pin.reader), Nobody())

    async def _step(
        self, targets: list[Target], ranges: list[_Range] | None = None
    ) -> tuple[list[outcomes.Found], list[list[outcomes.Listed]]]:
        if self.has_present:
            command = msgspec.structs.replace(self._command, targets=targets, ranges=ranges, room=self.reader.room)
            command.watch = self.reader.is_watch or None
            # The newest token, so that what was learnt from history is not trusted after Redis has gone back.
            command.token = self.reader.token or command.token
            fetched = await self.reader.run(command, None if self.is_open else self._on_queued)
            self._present, self._stepped_at = fetched.revision, time.monotonic()
            self.is_pinned |= fetched.pinned
            if not self.is_open:
                await self._begin(fetched)
            elif not fetched.has_state:
                raise history_trimmed(self.revision + 1, self._present + 1)
            if self.has_present:
                return fetched.found, fetched.listed
        return [_ABSENT] * len(targets), [[] for _ in ranges or ()]

    async def _begin(self, first: outcomes.Fetched) -> None:
        self.state, self.started_us, self.workflow = first.state, first.started_us, first.workflow
        self.is_open, self.token = True, self.reader.token
        self.has_present = first.has_state
        if not self._revision_given or self.state == State.ABSENT:
            self.revision = self._present
        elif self.revision > self._present:
            message = f"There is no revision {self.revision} yet; the newest is {self._present}."
            raise Refusal(Reason.INVALID_REQUEST, message)
        elif not self.has_present and (self.revision < self._present or self.state == State.EXPIRED):
            async for event in history.read_all(self.reader, 0, self.revision):
                self._past.redo(event)
        self._undone_to = self.revision if self.has_present else self._present
        pin = self._command.pin
        pin = pin and Pin(pin.reader, pin.always or self.is_pinned, self.revision)
        self._command = Fetch(self.token, "", self._command.must_exist, self._command.observer, [], pin=pin)

    async def _catch_up(self) -> None:
        """Learn what changed between the revision and the last step."""
        if self._undone_to < self._present:
            async for event in history.read_all(self.reader, self._undone_to, self._present):
                await self._past.undo(self.reader, event)
            self._undone_to = self._present

    def _has_changed(self, target: ReadTarget) -> bool:
        return self._undone_to != self.revision and any(
            self._past.version(keys.variable_key(scope, target.name)) for scope in target.scopes()
        )

    def _is_masked(self, secrecy: Secrecy) -> bool:
        return bool(self._masks and secrecy >= self._masks)

    def _mask_or_refuse(self, name: str, secrecy: Secrecy) -> bool:
        """Whether the variable is masked. One that is withheld and not masked is refused."""
        if self._is_masked(secrecy):
            return True
        if secrecy is Secrecy.WITHHELD:
            raise withheld(quoted(name))
        return False

    async def _value_gone(self, name: str) -> NoReturn:
        """A value was dropped between a step and its loading. If nothing has changed, though, Redis has lost it."""
        await self._step([])
        if self._command.pin and self._command.pin.always and self._present == self.revision:
            raise about(self.reader.location.execution, Reason.STATE_LOST)
        raise value_not_kept(quoted(name))

    async def read(self, targets: Sequence[ReadTarget]) -> AsyncIterator[Found | None]:
        """What each target finds, in order. Neighbours that lead into the same value share its fetching and parsing."""
        done = 0
        while done < len(targets):
            # Each target carries its scope and path, which may be long.
            most = min(_TARGETS_AT_ONCE, _ASKED_AT_ONCE // _size_of(targets[done]) + 1)
            some = targets[done : done + most]
            answers, _ = await self._step([target.for_script(self.reader.sealer) for target in some])
            await self._catch_up()
            stored = ["" if it.secrecy and self._is_masked(it.secrecy) else codec.joined(it.stored) for it in answers]
            values = LazyValues(self.reader, stored, some)
            for _, same in groupby(enumerate(some[: len(answers)]), lambda each: _variable_of(each[1])):
                async for found in self._parts(list(same), answers, stored, values):
                    yield found
            done += len(answers)

    async def _parts(
        self, same: list[tuple[int, ReadTarget]], answers: list[outcomes.Found], stored: list[str], values: LazyValues
    ) -> AsyncIterator[Found | None]:
        """What some targets in one variable find, given their indexes among a step's answers."""
        if self._has_changed(same[0][1]):
            found = await self._as_it_was(same[0][1])
            whole = Value((found and found.value) or b"")
            for _, target in same:
                yield found and (found if found.value is MASK else found._replace(value=whole.part(target)))
            return
        value = Value(b"")
        for at, target in same:
            answer = answers[at]
            scope = target.scope[: len(target.scope) - answer.distance]
            if answer.secrecy and self._mask_or_refuse(target.name, answer.secrecy):
                yield Found(MASK, scope, answer.revision, answer.secrecy)
                continue
            if (value.stored, value.steps) != (stored[at], answer.steps):
                data = await values.get(at)
                data = await self._value_gone(target.name) if data is None else data
                value = Value(data, stored[at], answer.steps, self.reader.cache)
            yield Found(value.part(target), scope, answer.revision, answer.secrecy) if answer.revision else None

    async def _as_it_was(self, target: ReadTarget) -> Found | None:
        """The whole of the target's variable."""
        for scope in target.scopes():
            key = keys.variable_key(scope, target.name)
            version, present, value = self._past.version(key), _ABSENT, None
            if version is None or version.needs_present:
                whole = ReadTarget(scope, target.name, local_only=True)
                (present,), _ = await self._step([whole.for_script(self.reader.sealer)])
                await self._catch_up()
                version = self._past.version(key)
            if version and not version.needs_present:
                present = _ABSENT
            revision = version.revision if version else present.revision
            if not revision:
                continue
            secrecy = max(present.secrecy, version.secrecy if version else Secrecy.NONE)
            if self._mask_or_refuse(target.name, secrecy):
                return Found(MASK, scope, revision, secrecy)
            if present.revision:
                (value,) = await self.reader.values([codec.joined(present.stored)], [target], cached=True)
                value = value or await self._value_gone(target.name)
            return Found(await version.value(self.reader, value) if version else value, scope, revision, secrecy)
        return None

    async def visible(
        self, scope: Scope, *, local_only: bool = False, first_name: str = ""
    ) -> AsyncIterator[tuple[str, Found]]:
        """The variables that a scope sees, by name, from `first_name` on."""
        scopes = ReadTarget(scope, "", local_only=local_only).scopes()
        prefixes = [keys.variable_key(each, "") for each in scopes]
        first = first_name or " "  # Hidden names sort before every other.
        while first:
            listings = await self._list([(prefix + first, prefix[:-1] + "\x01") for prefix in prefixes])
            last = min([keys.split_key(end)[1] for _, end in listings if end], default="")
            self._past.check_listed(keys.scope_key(scope))
            known: dict[str, tuple[Scope, _Settled]] = {}
            for each, prefix, (listed, _) in zip(scopes, prefixes, listings, strict=True):
                for key, settled in listed.items():
                    name = key[len(prefix) :]
                    if name not in known and (not last or name <= last):
                        known[name] = each, settled
            entries = [(ReadTarget(scope, name, local_only=local_only), *known[name]) for name in sorted(known)]
            async for variable in self._filled(entries):
                yield variable
            first = last and last + "\x00"

    async def some_names(self, scope: Scope, most: int) -> list[str]:
        """The first names in the scope and in each around it, as they are now rather than at the revision."""
        prefixes = [keys.variable_key(each, "") for each in ReadTarget(scope, "").scopes()]
        ranges = [(f"[{prefix} ", f"({prefix[:-1]}\x01", most // len(prefixes) + 1) for prefix in prefixes]
        _, answers = await self._step([], ranges)
        return [keys.split_key(listed.key)[1] for answer in answers for listed in answer]

    def everything(self) -> AsyncIterator[tuple[str, Found]]:
        """Every variable of every scope, hidden ones too."""
        return self._by_key("", "\x00", with_hidden=True)

    def below(self, scope: Scope, first_key: str = "") -> AsyncIterator[tuple[str, Found]]:
        """The variables of the scopes under this one, by scope and then name, from the variable key `first_key` on."""
        scope_key = keys.scope_key(scope)
        return self._by_key(scope_key, max(first_key, scope_key + "\x01"), with_hidden=False)

    async def _by_key(self, scope_key: str, first: str, *, with_hidden: bool) -> AsyncIterator[tuple[str, Found]]:
        while first:
            ((listed, end),) = await self._list([(first, scope_key and keys.after_scope(scope_key))])
            self._past.check_listed(scope_key, below=True)
            entries = []
            for key in sorted(listed):
                inner, name = keys.split_key(key)
                if with_hidden or not name.startswith(keys.HIDDEN):
                    each = keys.scope_of(inner)
                    entries.append((ReadTarget(each, name, local_only=True), each, listed[key]))
            async for variable in self._filled(entries):
                yield variable
            first = end and end + "\x00"

    async def _list(self, spans: list[tuple[str, str]]) -> list[tuple[dict[str, _Settled], str]]:
        """For each span of keys (first, stop or ""), those that may have been there, and the last if more follow."""
        count = max(_KEYS_AT_ONCE // len(spans), 16)
        _, answers = await self._step([], [(f"[{first}", f"({stop}" if stop else "+", count) for first, stop in spans])
        await self._catch_up()
        listings = []
        for (first, stop), answer in zip(spans, answers, strict=True):
            listed = {
                each.key: (each.revision, codec.joined(each.stored)) if each.revision else None for each in answer
            }
            end = answer[-1].key if len(answer) == count else ""
            bound = end + "\x00" if end else stop
            listed |= {key: None for key in self._past.versions if first <= key and (not bound or key < bound)}
            listings.append((listed, end))
        return listings

    async def _filled(self, entries: list[tuple[ReadTarget, Scope, _Settled]]) -> AsyncIterator[tuple[str, Found]]:
        unsettled = self.read([target for target, _, settled in entries if settled is None])
        stored = [settled[1] if settled else "" for _, _, settled in entries]
        values = LazyValues(self.reader, stored, [target for target, _, _ in entries])
        for index, (target, scope, settled) in enumerate(entries):
            if settled:
                data = await values.get(index) or await self._value_gone(target.name)
                yield target.name, Found(data, scope, settled[0])
            elif found := await anext(unsettled):
                yield target.name, found
