"""What the script answers. Lua builds each of these as a list, in the order of its fields, as far as they apply."""

import enum

import msgspec

from runvars_sidecar.model.executions import State
from runvars_sidecar.model.secrecy import Secrecy


class Status(enum.IntEnum):
    """Why a batch stopped."""

    DONE = 0
    MORE = 1
    """The script's time ran out, with commands or deferred work left."""
    NOT_REACHED = 2
    LEASED = 3
    SPLIT = 4
    OLD_FORMAT = 5
    CANNOT_WRITE = 6
    CONFLICT = 7
    """What the next write read has changed."""
    OTHER_KEYS = 8
    """The execution has been written under other keys than the batch expects."""
    MISCOUNTED = 9
    MET_ARRAYS = 10
    """Sealed steps of the next command's paths have met arrays, so their indexes are needed."""
    MET_CLEAR_NAMES = 11
    """The next write needs the sealed spellings of names that are stored in the clear."""


class Outcome(msgspec.Struct, array_like=True, gc=False):
    pass


class Details(msgspec.Struct, omit_defaults=True, frozen=True):
    """What a refusal's message needs. `refusal` is an evaluation's own reason, message and metadata.

    The `path` has the steps that were taken, and `step` is the one that could not be.
    """

    name: str = ""
    path: tuple[str | int, ...] = ()
    step: str = ""
    revision: int = 0
    found: str = ""
    operation: int = 0
    limit: str = ""
    size: int = 0
    format: int = 0
    refusal: tuple[str, str, list[tuple[str, str]]] | None = None


class Refused(Outcome, tag=0):
    reason: str
    details: Details = Details()


class Result(msgspec.Struct, array_like=True, gc=False):
    """What one mutation did, `distance` scopes out from the caller's."""

    distance: int
    earlier_node: str | bool
    """The node that last wrote the variable, or False if there was nothing at the path."""
    length_before: int = 0
    total: str = ""
    growth: int = 1
    taken: str = ""
    """The stored value of the elements that a take removed."""


class Description(msgspec.Struct, array_like=True, gc=False):
    id: str
    state: int
    reason: str
    workflow: str
    revision: int
    started_us: int
    changed_us: int
    left_ms: int
    size: int
    history_bytes: int
    labels: str = ""
    origin: str = ""
    is_tombstone: bool = False


class Written(Outcome, tag=1):
    """`memo` has the stored values that the first call evaluated. Only a lifecycle event has a `description`.

    It has `secrecy` if anything that the call wrote or evaluated on does.
    """

    revision: int
    replayed: bool
    results: list[Result]
    memo: tuple[str, ...] = ()
    secrecy: Secrecy = Secrecy.NONE
    description: Description | None = None
    skipped: bool = False


class Found(msgspec.Struct, array_like=True, gc=False):
    """A variable, unless its revision is 0. `stored` is "" if the target's path leads nowhere in it."""

    revision: int
    distance: int
    stored: str | list[str]
    steps: int = 0
    """How many of the path's steps the script has taken. A slice counts as one more."""
    secrecy: Secrecy = Secrecy.NONE


class Listed(msgspec.Struct, array_like=True, gc=False):
    """A variable's key, and its revision and value if there was room for them and it is not secret."""

    key: str
    revision: int = 0
    stored: str | list[str] = ""


class Fetched(Outcome, tag=2):
    """`found` answers a first part of the targets. Unless the execution `has_state`, both lists are empty."""

    revision: int
    state: int
    has_state: bool
    found: list[Found]
    listed: list[list[Listed]]
    started_us: int
    workflow: str
    pinned: bool = False
    size: int = 0


class EventPage(Outcome, tag=4):
    """Some packed events, with where the execution stood. They start at the oldest that is kept, whatever was asked."""

    revision: int
    state: int
    oldest: int
    changed_us: int
    expires_at_ms: int
    expires_in_ms: int
    events: list[msgspec.Raw]
    size: int
    outlasts_state: bool = False
    """Only the history of a run that completed in format 1 does, so it is in the clear."""


class Described(Outcome, tag=5):
    description: Description


class Erased(Outcome, tag=6):
    existed: bool


class Done(Outcome, tag=7):
    pass


class OldFormat(Outcome, tag=8):
    """What an observer gets from an execution that has not been migrated. `live` says that it has state."""

    head: msgspec.Raw
    live: bool
    reason: str
    now_ms: int


class Loaded(Outcome, tag=9):
    """The answer to a Load, which comes from Redis itself."""

    pieces: list[bytes | None]


class Settled(Outcome, tag=3):
    due: int


class Notice(msgspec.Struct, array_like=True, gc=False):
    """An execution just after a change. `event` is 0 unless that was a lifecycle event, and ABSENT means deleted."""

    sequence: int
    id: str
    event: int
    state: int
    workflow: str
    labels: str
    revision: int
    started_us: int
    changed_us: int
    expires_at: int

    @property
    def time_us(self) -> int:
        return self.expires_at * 1000 if self.state == State.EXPIRED else self.changed_us


class Collected(Outcome, tag=10):
    notices: list[msgspec.Raw]


class Updated(Outcome, tag=11):
    taken: list[bool]
    """Whether each update was new."""


class DueUpkeep(Outcome, tag=12):
    """`tags` are the executions to look at, which are due again at `due`. With `more`, ask again at once."""

    tags: list[str]
    due: int
    more: bool
    sweeps: bool
    scans: bool
    is_scanned: bool


class LiveHits(Outcome, tag=13):
    places: list[str]
    go_on: str


class ArchiveHits(Outcome, tag=14):
    """Positions with their entries. `go_on` is 0 if that was all, and `stop` is the position after the newest."""

    hits: list[tuple[int, msgspec.Raw]]
    go_on: int
    stop: int
    now_ms: int
    label_keys: str = ""


class FeedPage(Outcome, tag=15):
    """The events from `position` on, each after its check. `check` is that of the one before them."""

    position: int
    check: str
    events: list[tuple[str, msgspec.Raw]]
    stop: int


class StateScan(Outcome, tag=16):
    """`ttl` and `keep_history` are -1 if unset. A receipt is its three digests and its outcome."""

    described: Description
    has_state: bool
    started: bool
    ttl: int
    keep_history: int
    epoch: str
    oldest: int
    cursor: str
    receipts: list[tuple[str, str, str, Written]]
    epochs: list[tuple[str, int]]
    size: int


AnyOutcome = (
    Refused
    | Written
    | Fetched
    | Settled
    | EventPage
    | Described
    | Erased
    | Done
    | OldFormat
    | Loaded
    | Collected
    | Updated
    | DueUpkeep
    | LiveHits
    | ArchiveHits
    | FeedPage
    | StateScan
)


class Unsplit(msgspec.Struct, array_like=True, frozen=True):
    """A value that the mutation with this index must have split, and where it met that."""

    mutation: int
    scope_key: str
    name: str
    steps: tuple[str | int, ...]
    stored: str


class Miscount(msgspec.Struct, array_like=True, frozen=True):
    """The stored value that the sealed increment with this index found, which is not what it expected."""

    mutation: int
    scope_key: str
    found: str


class BatchReply(msgspec.Struct, array_like=True, gc=False):
    """What came of one execution's commands, and its state token after them."""

    status: Status
    token: str
    outcomes: list[AnyOutcome]
    has_notices: bool = False
    to_split: tuple[Unsplit, ...] = ()
    miscounts: tuple[Miscount, ...] = ()
    keys: str = ""
    arrays: tuple[tuple[int, int], ...] = ()
    """The index of each mutation or target that met one, and that of the step."""
    clear_names: tuple[str, ...] = ()


def binary(raw: msgspec.Raw) -> memoryview:
    """The bytes of a Lua string that is not text. Lua packs every string as text, so only its header is skipped."""
    view = memoryview(raw)
    return view[{0xD9: 2, 0xDA: 3, 0xDB: 5}.get(view[0], 1) :]


def as_lua_string(data: bytes) -> msgspec.Raw:
    """The inverse of `binary`. Lua unpacks no bytes but those that are marked as text."""
    return msgspec.Raw(b"\xdb" + len(data).to_bytes(4) + data)
