"""What the sidecar asks of the script. Each command has a module in lua/commands/, which sees its fields by name."""

from typing import Any, ClassVar, Generic, TypeVar

import msgspec

from runvars_sidecar.store import outcomes
from runvars_sidecar.store.format.encoded import Container, Mutation, Record, Run
from runvars_sidecar.store.format.events import Continuation, Event

LARGEST_NUMBER = 2**52
"""Lua counts in doubles, so a caller's revision, index or sequence number is held to this."""

OutcomeT = TypeVar("OutcomeT", bound=outcomes.Outcome)


class ScriptSettings(msgspec.Struct, array_like=True):
    """What holds for a whole run of the script. Durations are milliseconds."""

    ttl: int
    keep_history: int
    remember: int
    max_feed_events: int
    max_variable_bytes: int
    max_execution_bytes: int
    max_history_bytes: int
    channel: str
    primary: str
    """It changes when Redis restarts or fails over."""
    sidecar: str
    """Whose name a lease is taken in."""
    confirm: bool
    """The sidecar will wait for a replica or the disk."""
    full: bool
    """Redis is out of memory, so nothing has been uploaded."""
    read_only: bool


STEP_BYTES = 256 * 1024
"""About the most that one step reads, which takes Redis and the sidecar a millisecond or so each."""

PIECES_AT_ONCE = 1024
"""In one plain command. ElastiCache Serverless takes no more than 3,999 arguments."""


class Command(msgspec.Struct, Generic[OutcomeT], array_like=True, gc=False):
    """A command with `observer` set only looks: it renews no lifetime, and never has an execution migrated."""

    changes_state: ClassVar[bool] = False
    """Whether a lost reply leaves the caller in doubt."""
    may_be_resent: ClassVar[bool] = True

    def needs_confirming(self) -> bool:
        """Whether the answer must wait until a replica has what it shows."""
        return not getattr(self, "observer", False)


class Receipt(msgspec.Struct, gc=False):
    """Digests that identify a request under an idempotency key."""

    key: str
    shape: str
    whole: str
    first_wins: bool


class LifecycleChange(msgspec.Struct, omit_defaults=True):
    """Durations are milliseconds."""

    event: int
    reason: str | None = None
    ttl: int | None = None
    keep_history: int | None = None
    workflow: str | None = None
    must_be_new: bool = False
    if_state: list[int] | None = None
    labels: dict[str, str] | None = None
    origin: str | None = None


class Guard(msgspec.Struct, array_like=True, gc=False):
    """What a read must find again: a stored value, or else a revision that many scopes out, where 0 means nothing."""

    scope: str
    local_only: bool
    name: str
    distance: int
    found: int | str


class Evaluation(msgspec.Struct, omit_defaults=True, gc=False):
    """What a write was computed from, and the stored values to remember for a replay.

    `guards` is None if there is nothing to check. `revision` is given if all was read from one snapshot.
    """

    guards: list[Guard] | None = None
    token: str | None = None
    revision: int | None = None
    memo: tuple[str, ...] | None = None
    everything: bool = False
    started_us: int | None = None
    workflow: str | None = None
    errors: list[tuple[int, str, str]] | None = None
    refusal: tuple[str, str, list[tuple[str, str]]] | None = None
    abstain: bool = False
    reads_secrets: bool = False
    if_secret: tuple[str, str, list[tuple[str, str]]] | None = None
    """The refusal to give instead if one of the `targets` is secret. With None for those, any secret counts."""
    targets: list[tuple[str, bool]] | None = None
    """The name of each variable that the call would have written, and whether it is local."""


class Write(Command[outcomes.Written], tag=1):
    """With no client, the sidecar uses a retry identity of its own. `adds` says that it may take more room."""

    changes_state = True

    token: str
    remembered: str
    must_exist: bool
    client: str
    sequence: int
    lowest_unanswered: int
    resent_after_ms: int
    node: str
    caller: str
    idempotency_key: str
    trace_ids: str
    scope: str
    mutations: list[Mutation]
    adds: bool
    receipt: Receipt | None = None
    evaluation: Evaluation | None = None
    lifecycle: LifecycleChange | None = None
    closes_scope: bool | None = None
    reason: str | None = None
    room_in_reply: int | None = None
    """The bytes that its takes may return, if it has any."""
    identity: str | None = None
    ends_lease: bool | None = None
    key: str | None = None
    """The id of the key that it is sealed with."""


class Target(msgspec.Struct, omit_defaults=True, gc=False):
    """A variable. Of a container, only what the `path` leads to, and with an `offset` only a slice of that."""

    scope: str
    name: str
    local_only: bool = False
    path: list[str] | None = None
    offset: int | None = None
    limit: int | None = None


class Pin(msgspec.Struct, omit_defaults=True):
    """Asks that what a revision needs be kept, by default the present. Unless `always`, only if much is to be read."""

    reader: str
    always: bool
    revision: int | None = None


class Fetch(Command[outcomes.Fetched], tag=2):
    """A range is two bounds of ZRANGEBYLEX and a count. A lease of 0 ms gives it up.

    A `watch` can read a run for a moment after that has completed.
    """

    token: str
    remembered: str
    must_exist: bool
    observer: bool
    targets: list[Target]
    room: int = STEP_BYTES
    ranges: list[tuple[str, str, int]] | None = None
    pin: Pin | None = None
    lease_ms: int | None = None
    watch: bool | None = None


class Events(Command[outcomes.EventPage], tag=4):
    token: str
    remembered: str
    must_exist: bool
    watch: bool
    after: int | None
    up_to: int | None = None
    newest_first: bool = False
    most: int = 256
    room: int = STEP_BYTES
    observer: bool = True

    def needs_confirming(self) -> bool:
        return self.watch


class Describe(Command[outcomes.Described], tag=5):
    token: str = ""
    must_exist: bool = True
    observer: bool = True


class Erase(Command[outcomes.Erased], tag=6):
    """It is never sent twice, since the id may be in use again by then."""

    changes_state = True
    may_be_resent = False

    token: str


class SplitValue(msgspec.Struct):
    scope: str
    name: str
    path: list[str]
    containers: dict[str, Container]


class Split(Command[outcomes.Done], tag=7):
    token: str
    values: list[SplitValue]
    key: str | None = None


class Unpin(Command[outcomes.Done], tag=8):
    reader: str
    observer: bool = True


class ImportedVariable(msgspec.Struct):
    field: str
    record: Record


class ImportedMembers(msgspec.Struct):
    """The next members of a container, which was imported empty."""

    field: str
    runs: list[Run]


class ImportedReceipt(msgspec.Struct):
    """`size_before` is what it has counted toward the size so far."""

    receipt: Receipt
    outcome: outcomes.Written
    size_before: int


class ImportedResend(msgspec.Struct):
    client: str
    sequence: int
    lowest_unanswered: int
    outcome: outcomes.Written | outcomes.Refused
    resent_after_ms: int = 0


class ImportedEdit(msgspec.Struct):
    """A mutation that builds a variable, which last changed at this revision."""

    scope: str
    revision: int
    node: str
    mutation: Mutation


class ImportedContinuation(msgspec.Struct):
    revision: int
    time_us: int
    number: int
    continuation: Continuation


class ImportEnd(msgspec.Struct):
    """The head's last fields, whether the execution has state, and its deferred work."""

    head: dict[str, Any]
    live: bool
    deferred: list[dict[str, Any]]


class Import(Command[outcomes.Done], tag=9):
    """Parts count from 0, and the first `begins` with fields of the head. Events come in order."""

    changes_state = True
    may_be_resent = False

    part: int
    fields: dict[str, str]
    variables: list[ImportedVariable]
    names: list[str]
    receipts: list[ImportedReceipt]
    resends: list[ImportedResend]
    events: list[Event]
    members: list[ImportedMembers] = []
    begins: dict[str, Any] | None = None
    ends: ImportEnd | None = None
    edits: list[ImportedEdit] | None = None
    continuations: list[ImportedContinuation] | None = None
    key: str | None = None


class ScanState(Command[outcomes.StateScan], tag=10):
    """With no cursor it scans nothing."""

    token: str
    remembered: str = ""
    must_exist: bool = True
    observer: bool = True
    cursor: str | None = None

    def needs_confirming(self) -> bool:
        return self.cursor is None


class Adopt(Command[outcomes.Written], tag=11):
    """A repeat of the `request_id` gets the execution that it made. `resumes` has the fields of a Write."""

    changes_state = True

    request_id: str
    has_copy: bool
    resumes: dict[str, Any] | None = None


class Settle(Command[outcomes.Settled], tag=3):
    """It changes only what has expired, so it need not have an execution migrated."""

    observer: bool = True


class Load(Command[outcomes.Loaded]):
    """Reads pieces and nodes by a plain command, beside the script."""

    pieces: list[str]
    observer: bool = True
