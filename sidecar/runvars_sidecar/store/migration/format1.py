"""All that is known of format 1: how to read each thing that it stored, and what that is in today's format.

Its keys were state, names, history, large and marker. The names, the fields of variables and the lines of containers
are as they are today, but a container's lines were in numbered blocks, with long values apart. Every value was in
place as text: in its record or beside it, in each event, and in the memo of each outcome.
"""

import hashlib
import re
import struct
from typing import Any

import msgspec

from runvars_sidecar.model.executions import State
from runvars_sidecar.store import commands
from runvars_sidecar.store.format import codec, keys, pieces
from runvars_sidecar.store.format.constants import Form, Format, Lifetime
from runvars_sidecar.store.format.encoded import Record
from runvars_sidecar.store.format.events import Change, Event, Extras
from runvars_sidecar.store.outcomes import Description, Details, Refused, Result, Written, binary

FENCE = bytes([Format.NUMBER, Format.FENCE])

_HEAD = struct.Struct("<4B16d")
_RECORD = struct.Struct("<dIIdI")
_APPEND = 3
_BLOCK_LINES = 128
_PART = re.compile(r"p([0-9]+)(?:m(.*))?", re.DOTALL)
_LONG_VALUE = re.compile(b"\x01([^\n]+)")
_DETAILS = {
    "LIMIT_EXCEEDED": ("limit", "size", "name"),
    "TYPE_MISMATCH": ("name", "found", "operation"),
    "REVISION_MISMATCH": ("name", "revision"),
    "NUMBER_OUT_OF_RANGE": ("name",),
}
_unpack = msgspec.msgpack.decode


class Head(msgspec.Struct):
    """Times are milliseconds unless they are named otherwise. `ttl` and `keep_history` are -1 if unset."""

    format: int
    state: int
    started: int
    has_chores: int
    revision: int
    started_us: int
    changed_us: int
    expires_at: int
    ttl: int
    keep_history: int
    size: int
    variables: int
    serial: int
    oldest: int
    history_bytes: int
    watched_until: int
    lease_until: int
    first_client: int
    next_client: int
    sweep_at: int
    epoch: str
    primary: str
    token: str
    id: str
    workflow: str

    def unchanging_fields(self) -> dict[str, Any]:
        """What today's head takes over as it is."""
        names = "state started_us changed_us expires_at size variables serial epoch primary id workflow"
        own = {name: value for name in ("ttl", "keep_history") if (value := getattr(self, name)) >= 0}
        return {name: getattr(self, name) for name in names.split()} | own | {"started": bool(self.started)}

    def marker_until(self) -> int:
        return self.expires_at + (0 if self.state in (State.ABSENT, State.COMPLETED) else Lifetime.EXPIRED_MARKER)


def is_head(packed: bytes) -> bool:
    """Whether a head is of format 1, fenced or not."""
    return packed.startswith((b"\x01", FENCE))


def head_of(packed: bytes) -> Head:
    packed = packed.removeprefix(FENCE)
    epoch, primary, token, _previous_token, _lease, rest = packed[_HEAD.size :].split(b"\x00", 5)
    id_end = 4 + int.from_bytes(rest[:4], "little")
    texts = (epoch, primary, token, rest[4:id_end], rest[id_end + 4 :])
    fields: list[Any] = [*map(int, _HEAD.unpack_from(packed)), *[text.decode() for text in texts]]
    return Head(*fields)


def _several(packed: bytes, count: int) -> Any:
    """Values that were packed one after another."""
    return _unpack(bytes([0x90 + count]) + packed)


class Container(msgspec.Struct):
    """A variable whose lines are still to be read: those of its `blocks`, which are fields, and then its `tail`."""

    field: str
    serial: int
    kind: str
    blocks: list[str]
    tail: bytes

    def long_value_of(self, line: bytes) -> str | None:
        """The field that has the line's value, if the line lacks it."""
        found = _LONG_VALUE.search(line)
        return f"p{self.serial}l{found[1].decode()}" if found else None


class Converter:
    """Adds the things of one execution to an Import, whose `fields` also get the pieces that they need."""

    def __init__(self, tag: str, head: Head) -> None:
        self.command = commands.Import(0, {}, [], [], [], [], [])
        self.containers: dict[int, Container] = {}
        self._chores: list[Any] = []
        self._patches: dict[str, bytes] = {}
        self._salt = f"{tag} {head.token} "

    def next_part(self) -> commands.Import:
        """All that was added since the last time."""
        command, self.command = self.command, commands.Import(self.command.part + 1, {}, [], [], [], [], [])
        return command

    def _stored(self, text: str) -> str:
        encoder = codec.Encoder(pieces.by_content)
        stored = encoder.value(text.encode())
        self.command.fields |= dict.fromkeys(encoder.uploads, text)
        return stored

    def _piece_of(self, serial: int | str) -> str:
        """A variable's record and its large value come in any order, so the piece is named without seeing it."""
        return (Form.PLAIN + hashlib.sha256(f"{self._salt}{serial}".encode()).hexdigest())[: Form.ID_LENGTH]

    def add_field(self, field: str, packed: bytes) -> None:
        """Add a field of the state hash. Those for resends need `add_client`."""
        if field[0] in "vV":
            self._add_variable(field, packed)
        elif field == "reason" or field[0] == "e":
            self.command.fields[field] = packed.decode()
        elif field == "chores":
            self._chores = _unpack(packed)
            self.command.fields["continuations"] = "1"  # The first ones were never kept.
        elif field[0] == "r":
            shape, whole, outcome = _several(packed, 3)
            receipt, size = commands.Receipt(field[1:], shape, whole, False), len(packed) + Format.FIELD_OVERHEAD
            self.command.receipts.append(commands.ImportedReceipt(receipt, self._written(outcome), size))
        elif part := _PART.fullmatch(field):
            serial, patch = part.groups()
            if patch is None:
                self.command.fields[self._piece_of(serial)] = packed.decode()
            else:
                self._patches[field] = packed

    def deferred_work(self) -> list[dict[str, Any]]:
        """What is left of the chores, once all fields have been added. Containers are built afresh, so need none."""
        work = []
        for task, *fields in self._chores:
            if task == "close":
                work.append({"task": task, "low": fields[0], "high": fields[1]})
            elif task == "merge" and fields[1] in self.containers:
                key, _, patch, start = fields
                field, header = Form.PATCH + patch.partition("m")[2], Form.LINES + "{"
                self.command.fields[field] = header + self._patches[patch].decode()
                work.append({"task": task, "key": key, "patch": field, "start": start + len(header)})
        return work

    def add_members(self, container: Container, lines: bytes, long_values: list[bytes]) -> None:
        """Add a container's next lines, given the long values that they lack."""
        values = iter(long_values)
        text = Form.LINES + container.kind + _LONG_VALUE.sub(lambda _: next(values), lines).decode()
        encoder = codec.Encoder(pieces.by_content)
        runs = encoder.container(codec.decode(text, {}) or b"").runs
        self.command.fields |= {piece: data.decode() for piece, data in encoder.uploads.items()}
        self.command.members.append(commands.ImportedMembers(container.field, runs))

    def _add_variable(self, field: str, packed: bytes) -> None:
        revision, size, count, serial, node_length = map(int, _RECORD.unpack_from(packed))
        node_end = _RECORD.size + node_length
        kind, _, text = packed[node_end:].decode().partition("\x00")
        record = Record(revision, size, 0, 0, 0, packed[_RECORD.size : node_end].decode(), kind, text)
        if kind:
            blocks = [f"p{serial}b{number}" for number in range(count // _BLOCK_LINES)]
            self.containers[serial] = Container(field, serial, kind, blocks, text.encode())
            record.size, record.text = len("[]"), ""
        elif serial:
            record.in_pieces, record.text = size, codec.reference_to(self._piece_of(serial), text, size)
        self.command.variables.append(commands.ImportedVariable(field, record))

    def add_client(self, client: str, floor: int, batches: list[bytes]) -> None:
        """Add the packed outcomes that a client may still ask for."""
        flat = [each for batch in batches for each in _unpack(batch)]
        for sequence, outcome in sorted(zip(flat[::2], flat[1::2], strict=True), key=lambda pair: pair[0]):
            if sequence >= floor:
                converted = self._written(outcome) if outcome[0] == 0 else _refused(*outcome)
                self.command.resends.append(commands.ImportedResend(client, sequence, floor, converted))

    def _written(self, outcome: list[Any]) -> Written:
        _, revision, results, memo, replayed = outcome
        if results and isinstance(results[0], str):
            return Written(revision, replayed, [], (), description=msgspec.convert([*results, 0], Description))
        converted = [Result(out, node, *_length_and_total(count)) for out, node, count in results]
        return Written(revision, replayed, converted, tuple(map(self._stored, _memo(memo))))

    def add_event(self, packed: bytes) -> None:
        revision, time_us, node, caller, key, trace_ids, changes, scope, *more = _unpack(packed)
        details = (more and more[0]) or {}
        extras = Extras(
            details.get("lifecycle", 0),
            details.get("reason", ""),
            tuple(map(tuple, details.get("errors", ()))),
            closes_scope="closed_scope" in details,
            continued=details.get("unlisted", False),
        )
        converted = [self._change(scope, *change) for change in changes]
        self.command.events.append(Event(revision, time_us, node, caller, key, trace_ids, scope, converted, extras))

    def _change(self, events_scope: str, *fields: Any) -> Change:
        operation, scope, name, previous_revision, value, previous, count = fields
        inner = scope.startswith(events_scope)
        distance, below = (
            (0, scope[len(events_scope) :]) if inner else (len(keys.scope_of(events_scope[len(scope) :])), "")
        )
        value, previous = self._value(value), "" if operation == _APPEND else self._value(previous)
        return Change(operation, distance, name, previous_revision, value, previous, *_length_and_total(count), below)

    def _value(self, value: str | list[str] | bool) -> str:
        """History had JSON, a bracket with lines, or False for what was not kept."""
        if isinstance(value, bool):
            return Form.NOT_KEPT
        text = codec.joined(value)
        if text[:2] in ("[\n", "{\n", "[", "{"):
            text = (codec.decode(Form.LINES + text, {}) or b"").decode()
        return self._stored(text)


def client_batches(client: str, packed: bytes) -> tuple[int, list[bytes | str]]:
    """A client's floor, and its packed outcomes or the fields that have them."""
    floor, _, _, batches = msgspec.msgpack.decode(b"\x94" + packed, type=tuple[int, int, int, list[msgspec.Raw]])
    pairs = zip(batches[::2], batches[1::2], strict=True)
    return floor, [
        f"C{_unpack(top)}:{client}" if bytes(each) == b"\xc2" else bytes(binary(each)) for top, each in pairs
    ]


def large_event_of(entry: bytes) -> int | None:
    """The revision of the event in the key `large` that an entry of the history list stands for, if it does."""
    return int(_unpack(entry)[0]) if entry[0] == 0x93 else None


def _length_and_total(count: str | int) -> tuple[int, str]:
    """One field held an increment's total as text, or else a container's length before the change."""
    return (0, count) if isinstance(count, str) else (count, "")


def _memo(memo: str) -> list[str]:
    """It was one JSON text, which held the values as strings. The service's handlers say what today's are."""
    match msgspec.json.decode(memo) if memo else []:
        case list(mutations):
            return [text for name, value in mutations for text in (msgspec.json.encode(name).decode(), value)]
        case task if "result" in task:
            return [task["result"], task.get("output") or task["result"], task["context"]]
        case define:
            values = define.pop("values", [])
            summary = msgspec.json.encode(define | {"rows": [index for index, _ in values]}).decode()
            return [summary, *[value for _, value in values]]


def _refused(reason: str, *details: Any) -> Refused:
    if reason == "EVALUATION_FAILED":
        own_reason, message, metadata = details[0]
        return Refused(reason, Details(refusal=(own_reason, message, list(dict(metadata).items()))))
    return Refused(reason, Details(**dict(zip(_DETAILS.get(reason, ()), details, strict=False))))
