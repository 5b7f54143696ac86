"""The keyword options that calls share, and how they are written into a request's context."""

from collections.abc import Iterable, Mapping
from typing import TypedDict

from runvars._encoding import encode_text
from runvars._results import State
from runvars._settings import Duration
from runvars._values import UNSET
from runvars.v1.context_pb2 import CallContext


class ReadOptions(TypedDict, total=False):
    """Options of every call that is made from a scope."""

    timeout: Duration | None
    """Replaces the client's timeout."""
    must_exist: bool
    """Raise ExecutionNotFoundError if there is no such execution."""


class EvaluationOptions(ReadOptions, total=False):
    """What templates, expressions and jq programs see besides the execution's state."""

    data: object
    """`data` and `row` in templates and expressions."""
    task_input: object
    """jq's `.`."""
    env: Mapping[str, str]
    """jq's `$env`."""
    bindings: Mapping[str, object]
    """Further `$names` in jq."""


class ReplayOptions(EvaluationOptions, total=False):
    """Options that make a call safe to repeat."""

    idempotency_key: str | None
    """A repeat of this request with the same scope, node and key returns the first result and changes nothing."""
    first_wins: bool
    """Lets that repeat carry other operands and data."""


class WriteOptions(ReplayOptions, total=False):
    """Options of every write."""

    reason: str
    """Why the write is made, for people to read in history."""
    secret: bool
    """Make what is written secret until it is deleted. Workers read it as usual, and observers get a mask."""


class LifecycleOptions(ReplayOptions, total=False):
    """Options of every lifecycle event."""

    labels: Mapping[str, str] | None
    """Labels to set, by which the execution can be found. Its others stay, and an empty value removes one."""
    if_state: Iterable[State] | State | None
    """Record the event only if the execution is in one of these states. Otherwise the result says `skipped`."""
    ttl: Duration | None
    """How long the execution lasts unused, from now on."""
    keep_history: Duration | None
    """How long its history and final variables stay after completion."""


class StartOptions(LifecycleOptions, total=False):
    """Options of STARTED."""

    workflow: str
    """The workflow's name."""
    input: object
    """The workflow's input, which is jq's `$input`."""
    secret: bool
    """Make the input secret, and so whatever is computed from it."""
    must_be_new: bool
    """Raise ExecutionExistsError if the execution exists."""


def fill_options(
    context: CallContext,
    *,
    timeout: Duration | None = None,
    must_exist: bool = False,
    idempotency_key: str | None = None,
    first_wins: bool = False,
    reason: str = "",
    secret: bool = False,
    data: object = UNSET,
    task_input: object = UNSET,
    env: Mapping[str, str] | None = None,
    bindings: Mapping[str, object] | None = None,
    **unknown: object,
) -> Duration | None:
    """Returns the timeout, which is not part of the request."""
    if unknown:
        raise TypeError(f"this call has no option {min(unknown)!r}")
    if must_exist:
        context.must_exist = True
    if idempotency_key:
        context.idempotency_key = idempotency_key
    if first_wins:
        context.first_wins = True
    if reason:
        context.reason = reason
    if secret:
        context.secret = True
    if data is not UNSET:
        context.data_json = encode_text(data)
    if task_input is not UNSET:
        context.jq.task_input_json = encode_text(task_input)
    if env:
        context.jq.env.update(env)
    if bindings:
        context.jq.bindings_json.update({name: encode_text(value) for name, value in bindings.items()})
    return timeout
