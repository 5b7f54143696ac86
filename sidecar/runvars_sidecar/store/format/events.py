"""Events as history holds them. Their values are in the stored forms of codec.py."""

import msgspec

from runvars_sidecar.model.operations import OPERATIONS
from runvars_sidecar.model.secrecy import Secrecy
from runvars_sidecar.store.format import codec, keys
from runvars_sidecar.store.format.constants import Form
from runvars_sidecar.store.format.sealing import Unsealed


class Change(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    """What one mutation changed. Its scope is `distance` out from the event's, followed by the scope key `below`.

    Its `steps` are keys as JSON, and indexes from the front. The first `reached` of them led to something that was
    there. `position` is that of a member that it deleted.
    """

    operation: int
    distance: int
    name: str
    previous_revision: int
    value: str
    previous: str
    length_before: int = 0
    total: str = ""
    below: str = ""
    growth: int = 1
    steps: tuple[str | int, ...] = ()
    reached: int = 0
    position: int = 0
    secrecy: Secrecy = Secrecy.NONE

    @property
    def path(self) -> list[str | int]:
        return codec.decoded_steps(self.steps)

    @property
    def operand(self) -> str:
        """The stored `value`. How many to take or keep is never sealed."""
        return self.value if OPERATIONS[self.operation].operand.least is None else Unsealed(self.value)

    @property
    def existed(self) -> bool:
        """Whether there was anything at the path."""
        return self.previous_revision > 0 and self.reached == len(self.steps)

    def scope_key(self, events_scope: str) -> str:
        return keys.outer_scope(events_scope, self.distance) + self.below


class Extras(msgspec.Struct, omit_defaults=True, frozen=True):
    """What only some events have."""

    lifecycle: int = 0
    reason: str = ""
    errors: tuple[tuple[int, str, str], ...] = ()
    """A Define's failed rows, as index, key and message."""
    labels: dict[str, str] | None = None
    origin: str = ""
    """An Origin (model/executions.py), as JSON."""
    closes_scope: bool = False
    continued: bool = False
    """Deferred work made more changes, which are in Continuations."""
    values: str = ""
    """A reference to the Values of its changes, if those were too large to stay with them."""
    identity: str = ""
    """The name that the caller was authenticated as."""


class Event(msgspec.Struct, array_like=True):
    """One revision."""

    revision: int
    time_us: int
    node: str
    caller: str
    idempotency_key: str
    trace_ids: str
    scope_key: str
    changes: list[Change]
    extras: Extras = Extras()

    def continuation_piece(self, number: int) -> str:
        return f"{Form.EVENT_PART}{self.time_us}.{self.revision}.{number}"


class Values(msgspec.Struct, array_like=True, gc=False):
    value: str
    previous: str
    total: str = ""


class Continuation(msgspec.Struct, array_like=True):
    """Changes whose scopes are given in full, in `below`."""

    changes: list[Change]
    is_last: bool


decode_event = msgspec.msgpack.Decoder(Event).decode
decode_values = msgspec.msgpack.Decoder(list[Values]).decode
decode_continuation = msgspec.msgpack.Decoder(Continuation).decode
