"""The single write path: every kind of write ends as one command with a list of plain mutations."""

from typing import Any

from runvars_sidecar.model import names, values
from runvars_sidecar.model.errors import Reason, Refusal, quoted
from runvars_sidecar.model.limits import REPLY_BYTES, Limits, reply_too_large
from runvars_sidecar.service.call import Call
from runvars_sidecar.service.receipts import receipt_of
from runvars_sidecar.store import keys
from runvars_sidecar.store.commands import (
    APPEND,
    DELETE,
    INCREMENT,
    MERGE,
    SET,
    Evaluation,
    Mutation,
    Particulars,
    Write,
)

OPERATION_NAMES = {SET: "set", INCREMENT: "increment", APPEND: "append", MERGE: "merge", DELETE: "delete"}

_LONGEST_TOTAL = 702


def checked_value(operation: int, name: str, value: str | None, limits: Limits) -> str:
    """The operand as compact JSON, if it suits the operation. None means that none was given."""
    if value is None:
        if operation == INCREMENT:
            return "1"
        if operation == DELETE:
            return ""
        raise Refusal(Reason.INVALID_VALUE, f"To {OPERATION_NAMES[operation]} {quoted(name)}, give a value.")
    if operation == DELETE:
        raise Refusal(Reason.INVALID_VALUE, f"To delete {quoted(name)}, give no value.")
    value = values.checked(value, f"The value for {name!r}", limits)
    if (operation == INCREMENT and value[0] not in "-0123456789") or (operation == MERGE and value[0] != "{"):
        needed = "a number" if operation == INCREMENT else "an object"
        message = f"To {OPERATION_NAMES[operation]} {quoted(name)}, give {needed}, not {values.kind_of(value)}."
        raise Refusal(Reason.INVALID_VALUE, message)
    return value


def check_reply_fits(mutations: list[Mutation], other_bytes: int = 0) -> None:
    """Refuse, before it commits, a write whose reply or event might not fit a message."""
    size = other_bytes + sum(
        len(scope.encode()) + 3 * scope.count("\x01") + len(name.encode()) + 40 + _LONGEST_TOTAL * (kind == INCREMENT)
        for kind, scope, _, name, *_ in mutations
    )
    if size > REPLY_BYTES:
        raise reply_too_large(size)


def write_command(
    call: Call,
    context: Any,
    limits: Limits,
    mutations: list[Mutation],
    particulars: Particulars | None = None,
    evaluation: Evaluation | None = None,
) -> Write:
    """The command for a call with this CallContext."""
    caller, key = context.caller, context.idempotency_key
    names.check_length(caller, "caller", limits)
    if key:
        names.check_length(key, "idempotency key", limits)
    return Write(
        context.state_token,
        context.must_exist,
        call.client,
        call.sequence,
        call.lowest_unanswered,
        call.resent_after_ms,
        call.node,
        caller,
        key,
        call.trace[0],
        mutations,
        receipt_of(call, key) if key else None,
        particulars,
        evaluation,
        keys.scope_key(call.scope) if call.scope else "",
        context.remembered_token,
    )
