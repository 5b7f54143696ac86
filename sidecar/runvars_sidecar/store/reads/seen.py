"""Small variables as one step or several have found them, with the writes that are on their way laid over them.

Nothing here has to be true. A write that is computed from it takes guards along, and the script checks those.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from runvars_sidecar.model import values
from runvars_sidecar.model.executions import State
from runvars_sidecar.model.limits import KIB
from runvars_sidecar.model.names import Scope
from runvars_sidecar.model.operations import SET, Mutation, Where
from runvars_sidecar.store.commands import Guard
from runvars_sidecar.store.format import codec, encoded, keys
from runvars_sidecar.store.format.sealing import Sealer
from runvars_sidecar.store.outcomes import Fetched, Found
from runvars_sidecar.store.reads.cache import ValueCache
from runvars_sidecar.store.reads.targets import ReadTarget, Value

LARGEST_VALUE = 64 * KIB
_MOST_BYTES = 256 * KIB
_ENTRY_BYTES = 256

Parts = Mapping[str, tuple[str, ...]]
"""Names of variables, each with the keys or indexes that are wanted of it, or with none for the whole."""


def targets_of(scope: Scope, parts: Parts) -> list[ReadTarget]:
    """What to read for these parts."""
    targets = []
    for name, steps in parts.items():
        targets += [ReadTarget(scope, name, (step,)) for step in steps] or [ReadTarget(scope, name)]
    return targets


@dataclass(slots=True)
class _Held:
    """What a scope holds under a name. `found` is for its Guard, and `whole` is "" if it is absent."""

    found: int | str
    whole: str | None
    parts: dict[str, str] | None = None

    def text(self, steps: tuple[str, ...]) -> str | None:
        """Its JSON, or an object of these parts that stands in for it. None if that is not known."""
        if self.whole is not None or self.parts is None:
            return self.whole
        if steps and all(step in self.parts for step in steps):
            return values.object_of({step: self.parts[step] for step in steps})
        return None


@dataclass(slots=True)
class _Name:
    """Where each scope finds a name, and what is held there. An absent one is in the run, as a new one would be."""

    places: dict[Scope, Scope] = field(default_factory=dict)
    held: dict[Scope, _Held] = field(default_factory=dict)


class Seen:
    """`token` and `last` are those of the newest step. `last` is None until a step has found the execution live."""

    __slots__ = ("_bytes", "_names", "last", "token")

    def __init__(self) -> None:
        self.token = ""
        self.last: Fetched | None = None
        self._names: dict[str, _Name] = {}
        self._bytes = 0

    def look(self, scope: Scope, parts: Parts, guards: list[Guard] | None = None) -> dict[str, str] | None:
        """The JSON of those of the variables that exist, or None unless all are known. Their guards are added."""
        texts = {}
        for name, steps in parts.items():
            known = self._names.get(name)
            if known is None or (place := known.places.get(scope)) is None or (held := known.held.get(place)) is None:
                return None
            if text := held.text(steps):
                texts[name] = text
            elif text is None:
                return None
            if guards is not None:
                guards.append(
                    Guard(keys.scope_key(scope) if scope else "", False, name, len(scope) - len(place), held.found)
                )
        return texts

    def learn(
        self, targets: Sequence[ReadTarget], fetched: Fetched, token: str, cache: ValueCache, sealer: Sealer
    ) -> None:
        """Take in a step's answers. Those that are secret or large, or would need loading, are left out."""
        # A newer token vouches for what older steps found only if both are from one unbroken run of revisions.
        if self._bytes > _MOST_BYTES or token.partition(".")[0] != self.token.partition(".")[0]:
            self._names, self._bytes = {}, 0
        self.token, self.last = token, None if fetched.state == State.ABSENT else fetched
        answers = fetched.found if self.last else [Found(0, 0, "")] * len(targets)
        for target, answer in zip(targets, answers, strict=False):
            if answer.secrecy:
                self._names.pop(target.name, None)
                continue
            known = self._names.get(target.name) or self._names.setdefault(target.name, _Name())
            place = target.scope[: len(target.scope) - answer.distance] if answer.revision else ()
            known.places[target.scope] = place
            held = known.held.get(place)
            if held is None or held.found != answer.revision:
                held = known.held[place] = _Held(answer.revision, None)
            stored = codec.joined(answer.stored)
            self._bytes += _ENTRY_BYTES
            if codec.is_inline(stored) and not answer.steps:
                opener = sealer.of(target.name) if sealer.key_id else sealer
                held.whole, self._bytes = opener.open_inline(stored).decode(), self._bytes + len(stored)
            elif text := _small_part(target, stored, answer.steps, cache.of(sealer)):
                self._bytes += len(text)
                if target.path:
                    held.parts = (held.parts or {}) | {target.path[0]: text}
                else:
                    held.whole = text

    def expect(self, scope: Scope, mutations: Sequence[Mutation], as_sent: Sequence[encoded.Mutation]) -> None:
        """Lay a write from this scope over what is known. What it leaves unclear is forgotten."""
        if not self._names:
            return
        for mutation, sent in zip(mutations, as_sent, strict=True):
            known = self._names.get(mutation.name)
            if known is None:
                continue
            place = _place_of(mutation, scope, known)
            if place is None or mutation.secrecy or self._bytes > _MOST_BYTES:
                del self._names[mutation.name]
                continue
            earlier = known.held.pop(place, None)
            known.places[place] = place
            if mutation.operation is SET and len(mutation.value) <= LARGEST_VALUE and not mutation.path:
                known.held[place] = _Held(sent.value, mutation.value.decode())
                self._bytes += len(mutation.value) - (len(earlier.whole or "") if earlier else -_ENTRY_BYTES)


def _small_part(target: ReadTarget, stored: str, steps: int, cache: ValueCache) -> str | None:
    if steps == len(target.path) and codec.size_of(stored) > LARGEST_VALUE:
        return None
    (data,) = cache.decoded([stored], [target])
    part = data and Value(data, stored, steps, cache).part(target)
    return part.decode() if part and len(part) <= LARGEST_VALUE else None


def _place_of(mutation: Mutation, scope: Scope, known: _Name) -> Scope | None:
    """The scope in which the mutation will most likely land."""
    if mutation.where is Where.RUN:
        return ()
    if mutation.where is Where.LOCAL:
        return (*scope, mutation.row) if mutation.row else scope
    if (place := known.places.get(scope)) is not None or len(known.held) != 1:
        return place
    (place,) = known.held
    return place if scope[: len(place)] == place else None
