"""Makes a new execution from records.

They go to temporary keys, in short parts, and one script then puts those in the execution's place if it is still free.
If the sidecar dies first, the temporary keys expire within a minute.
"""

import secrets
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import msgspec
from msgspec import UNSET

from runvars_sidecar.model import json_tree, values
from runvars_sidecar.model.errors import Reason, Refusal, passing
from runvars_sidecar.model.executions import Lifecycle, Origin, State
from runvars_sidecar.model.limits import KIB, MIB
from runvars_sidecar.model.operations import EXTEND, MERGE, OPERATIONS, SET, Mutation, Operation, Where
from runvars_sidecar.model.secrecy import Secrecy
from runvars_sidecar.store import commands, outcomes, sealed_fields
from runvars_sidecar.store.commit.lane import Nobody
from runvars_sidecar.store.copying import records
from runvars_sidecar.store.format import codec, encoded, events, keys, pieces, sealing
from runvars_sidecar.store.format.constants import Form
from runvars_sidecar.store.sealed_fields import labels_as_text

if TYPE_CHECKING:
    from runvars_sidecar.store.store import Store

_PART_BYTES, _RECORD_BYTES, _KEY_BYTES = 512 * KIB, KIB, 160
"""The script takes about as long for a record, or for an object's key, as for that many bytes."""
_LARGEST_WHOLE = 2 * MIB
_CHANGES_IN_A_CONTINUATION = 200
_CODES = {operation.name: code for code, operation in OPERATIONS.items()}


class Destination:
    """Call `begin`, then `add` each record, then `finish`. Close it at the end.

    If a copy with this `request_id` has been made already, `check` and `finish` describe that one.
    """

    def __init__(self, store: "Store", execution: str, request_id: str = "") -> None:
        self._store, self._execution = store, execution
        self._request_id = request_id or secrets.token_hex(16)
        self._location = location = store.locate(execution)
        name = f"copy-{secrets.token_hex(8)}"
        self._copy = keys.location_of(store.options.namespace, execution, tag=location.tag, copy=name)
        self._sealer = store.sealer(location.tag)
        self._room_for_seals = store.options.limits.max_variable_bytes if self._sealer.key_id else 0
        self._new_part(0)
        self._event: events.Event | None = None
        self._later: list[events.Change] | None = None
        self._event_bytes = 0

    def _new_part(self, number: int) -> None:
        self._part, self._bytes = commands.Import(number, {}, [], [], [], [], [], edits=[], continuations=[]), 0
        self._part.key = self._sealer.key_id or None
        self._encoder = codec.Encoder(pieces.shared, self._sealer)

    async def check(self) -> tuple[outcomes.Description | None, str]:
        """Refuse if the id is taken."""
        return await self._adopt(commands.Adopt(self._request_id, has_copy=False))

    def begin(self, header: records.Header, origin: Origin) -> None:
        summary, self._header = header.summary, header
        own = {"ttl": header.ttl_ms, "keep_history": header.keep_history_ms if header.has_state else 0}
        # A run that is moved keeps its epochs, so its workers' tokens stay good, and any origin that it has.
        self._is_moved = origin.imported and header.execution == self._execution and bool(header.epoch)
        self._part.begins = {name: value for name, value in own.items() if value is not None} | {
            "state": State[summary.state] if origin.imported else State.RUNNING,
            "started": header.was_started,
            "started_us": records.microseconds_of(summary.started_at),
            "changed_us": records.microseconds_of(summary.changed_at),
            "workflow": summary.workflow,
            "labels": labels_as_text(sealed_fields.sealed_labels(summary.labels, self._sealer)),
            "epoch": header.epoch if self._is_moved else secrets.token_hex(6),
            "oldest": header.first_revision,
            "revision": header.first_revision - 1,
        }
        self._part.fields["origin"] = msgspec.json.encode((self._is_moved and header.origin) or origin).decode()
        if summary.reason and origin.imported:
            self._part.fields["reason"] = self._sealer.text(summary.reason)

    async def add(self, record: records.AnyRecord) -> None:
        if not isinstance(record, records.Change):
            self._end_event()
            await self._send_if_full()
        self._bytes += _RECORD_BYTES
        match record:
            case records.Variable():
                await self._add_variable(record)
            case records.Receipt():
                receipt = commands.Receipt(record.key, record.shape, record.whole, False)
                receipt = sealed_fields.sealed_receipt(receipt, self._sealer)
                self._part.receipts.append(commands.ImportedReceipt(receipt, self._outcome(record), 0))
            case records.Epoch() if self._is_moved:
                self._part.fields[f"e{record.id}"] = str(record.last_revision)
            case records.Event():
                self._begin_event(record)
            case records.Change():
                self._add_change(record)

    async def finish(self, resumes: commands.Write | None = None) -> tuple[outcomes.Description, str]:
        """The new execution and its state token. `resumes` is a lifecycle event to record as it appears."""
        self._end_event()
        self._part.ends = commands.ImportEnd({"revision": self._header.summary.revision}, True, [])
        await self._send()
        if resumes:
            sealed_fields.seal_write(resumes, self._sealer)
        fields = msgspec.structs.asdict(resumes) if resumes else None
        described, token = await self._adopt(commands.Adopt(self._request_id, True, fields))
        assert described
        return described, token

    def close(self) -> None:
        if self._part.part:
            self._store.submit(self._copy, commands.Erase(""), Nobody())

    async def _adopt(self, command: commands.Adopt) -> tuple[outcomes.Description | None, str]:
        both = self._location._replace(name=self._copy.name + " adoption", alone=True)
        both = both._replace(keys=both.keys + self._copy.keys)
        try:
            written, token = await self._store.run(both, command, Nobody())
        except Refusal as refusal:
            raise (_interrupted(refusal) if refusal.reason is Reason.STATE_LOST else refusal) from None
        return written.description, token

    async def _send_if_full(self) -> None:
        if self._bytes >= _PART_BYTES:
            await self._send()

    async def _send(self) -> None:
        part, weight, uploads = self._part, self._bytes, self._encoder.uploads
        self._new_part(part.part + 1)
        try:
            await self._store.run(self._copy, part, Nobody(), weight, uploads)
        except Refusal as refusal:
            is_lost = refusal.reason in (Reason.STATE_LOST, Reason.OUTCOME_UNKNOWN)
            raise (_interrupted(refusal) if is_lost else refusal) from None

    def _stored(self, data: bytes, name: str | None = None) -> str:
        self._bytes += len(data)
        return self._encoder.of(name).value(data)

    def _total(self, json: str, name: str | None = None) -> str:
        return json and self._encoder.of(name).value(json.encode())

    def _kept(self, kept: records.Kept) -> str:
        return Form.NOT_KEPT if kept is None else self._stored(bytes(kept[0])) if kept else ""

    async def _add_variable(self, variable: records.Variable) -> None:
        name, scope = _name_of(variable), keys.scope_key(variable.scope)
        for mutation in self._edits(name, (), bytes(variable.value)):
            assert self._part.edits is not None
            mutation.secrecy = _secrecy_of(variable)
            self._part.edits.append(commands.ImportedEdit(scope, variable.revision, variable.node, mutation))
            await self._send_if_full()

    def _edits(self, name: str, path: tuple[str | int, ...], data: bytes) -> Iterator[encoded.Mutation]:
        """What builds a value. One that a write could not store, or could not then edit, is built up as by edits."""
        is_whole = not (self._is_large(data) and data[:1] in (b"[", b"{"))
        self._bytes += len(data) if is_whole else 0
        first = data if is_whole else data[:1] + data[-1:]
        yield self._edit(SET, name, path, first)
        if is_whole:
            return
        parts, seal = json_tree.parts_of(data), sealing.OVERHEAD if self._sealer.key_id else 0
        self._room_for_seals -= seal * sealing.members_in(parts)
        extra = seal + _KEY_BYTES * isinstance(parts, dict)
        for some, large_step, large in _portions(parts, extra, self._is_large):
            text = json_tree.json_of(some)
            self._bytes += len(text) + extra * len(some)
            if isinstance(some, dict):
                mutation = self._edit(MERGE, name, path, text)
                mutation.at_once = True
            else:
                mutation = self._edit(EXTEND, name, path, b"[]")
                mutation.elements = self._encoder.of(name).container(text)
            yield mutation
            if large:
                yield from self._edits(name, (*path, large_step if isinstance(some, dict) else int(large_step)), large)

    def _is_large(self, data: bytes | msgspec.Raw) -> bool:
        return len(data) > _LARGEST_WHOLE or _is_crowded(data, self._room_for_seals)

    def _edit(self, operation: Operation, name: str, path: tuple[str | int, ...], data: bytes) -> encoded.Mutation:
        """A part can't be sent again, so the script must not have to ask for an index."""
        mutation = self._encoder.mutation(Mutation(operation, name, data, Where.LOCAL, path=tuple(map(str, path))))
        mutation.path = self._sealer.known_steps(path) or None
        return mutation

    def _outcome(self, receipt: records.Receipt) -> outcomes.Written:
        results = [
            outcomes.Result(
                each.distance,
                False if each.earlier_node is None else each.earlier_node,
                each.length_before,
                self._total(each.total),
                each.growth,
                self._kept(each.taken),
            )
            for each in receipt.results
        ]
        outcome = outcomes.Written(receipt.revision, False, results, tuple(map(self._kept, receipt.evaluated)))
        outcome.secrecy = _secrecy_of(receipt)
        if summary := receipt.summary:
            times = records.microseconds_of(summary.started_at), records.microseconds_of(summary.changed_at)
            known = self._execution, State[summary.state], summary.reason, summary.workflow, summary.revision
            described = outcomes.Description(*known, *times, 0, 0, 0, labels_as_text(summary.labels))
            outcome.description = sealed_fields.sealed_description(described, self._sealer)
        return outcome

    def _begin_event(self, event: records.Event) -> None:
        extras = events.Extras(
            Lifecycle[event.lifecycle] if event.lifecycle else 0,
            event.reason,
            event.errors,
            event.labels or None,
            msgspec.json.encode(event.origin).decode() if event.origin else "",
            event.closes_scope,
            event.continued,
            identity=event.authenticated_as,
        )
        who = event.node, event.caller, event.idempotency_key, event.trace
        time_us, scope = records.microseconds_of(event.time), keys.scope_key(event.scope)
        self._event, self._event_bytes = events.Event(event.revision, time_us, *who, scope, [], extras), 0
        sealed_fields.seal_event(self._event, self._sealer)
        self._later = [] if event.continued and not event.later_dropped else None

    def _old_value(self, change: records.Change, field: str) -> str:
        """An event goes in one part, so it brings no more than history could keep."""
        value = getattr(change, field)
        self._event_bytes += 0 if value is UNSET else len(value)
        is_too_much = value is not UNSET and self._event_bytes > 2 * self._store.options.limits.max_history_bytes
        if field in change.dropped or is_too_much:
            return Form.NOT_KEPT
        if value is not UNSET and field == "value" and OPERATIONS[_CODES[change.operation]].operand.least is not None:
            return str(value, "utf-8")  # How many to take or keep is never sealed.
        return "" if value is UNSET else self._stored(bytes(value), _name_of(change))

    def _add_change(self, change: records.Change) -> None:
        assert self._event
        scope, outer, distance = keys.scope_key(change.scope), "" if change.later else self._event.scope_key, 0
        while not scope.startswith(outer):
            outer, distance = keys.outer_scope(outer, 1), distance + 1
        stored = events.Change(
            _CODES[change.operation],
            distance,
            _name_of(change),
            change.previous_revision,
            self._old_value(change, "value"),
            Form.PARTIAL * change.previous_is_partial + self._old_value(change, "previous"),
            change.length_before,
            self._total(change.total, _name_of(change)),
            scope[len(outer) :],
            change.growth,
            tuple([step if isinstance(step, int) else self._sealer.name(values.string(step)) for step in change.path]),
            change.reached,
            change.position,
            _secrecy_of(change),
        )
        (self._later if change.later and self._later is not None else self._event.changes).append(stored)

    def _end_event(self) -> None:
        event, later, self._event = self._event, self._later, None
        if event is None:
            return
        self._part.events.append(event)
        if later is None:
            return
        assert self._part.continuations is not None
        step = _CHANGES_IN_A_CONTINUATION
        for number, first in enumerate(range(0, len(later) + 1, step)):
            some = events.Continuation(later[first : first + step], first + step > len(later))
            self._part.continuations.append(commands.ImportedContinuation(event.revision, event.time_us, number, some))


def _name_of(record: records.Variable | records.Change) -> str:
    return keys.HIDDEN * record.hidden + record.name


def _secrecy_of(record: records.Variable | records.Receipt | records.Change) -> Secrecy:
    return Secrecy(records.SECRECIES.index(record.secrecy))


def _is_crowded(data: bytes | msgspec.Raw, room: int, levels: int = 4) -> bool:
    """Whether a value has more members in one place than an edit may seal, and there is `room` to seal them now."""
    if room <= 0 or not levels or len(data) < 2 * sealing.MOST_MEMBERS:
        return False
    parts = json_tree.parts_of(bytes(data))
    if (count := sealing.members_in(parts)) > sealing.MOST_MEMBERS:
        return count * sealing.OVERHEAD + len(data) * 4 // 3 <= room
    return any(_is_crowded(each, room, levels - 1) for each in (parts if isinstance(parts, list) else parts.values()))


def _portions(
    parts: json_tree.Parts, extra: int, must_wait: Callable[[msgspec.Raw], bool]
) -> Iterator[tuple[json_tree.Parts, str, bytes]]:
    """Some members at a time, each of which counts for `extra` bytes more than it has.

    If the last `must_wait`, it is null for now, and comes with its step and its value.
    """
    is_object, size = isinstance(parts, dict), 0
    some: json_tree.Members = {}
    items = parts.items() if isinstance(parts, dict) else ((str(index), part) for index, part in enumerate(parts))
    for count, (step, part) in enumerate(items, 1):
        is_large = must_wait(part)
        some[step] = msgspec.Raw(b"null") if is_large else part
        size += len(part) + extra + (len(step) if is_object else 1)
        if is_large or size >= _PART_BYTES or count == len(parts):
            yield some if is_object else list(some.values()), step, bytes(part) if is_large else b""
            some, size = {}, 0


def _interrupted(refusal: Refusal) -> Refusal:
    cause = refusal.metadata.get("cause", "Redis lost it, or it stood still for a minute")
    return passing(Reason.STORE_UNAVAILABLE, f"the copy was interrupted: {cause}")
