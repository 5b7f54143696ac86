"""The single write path: every kind of write ends as one command with a list of plain mutations."""

from collections.abc import Sequence
from typing import Any

from runvars_sidecar.model import names
from runvars_sidecar.model.errors import Reason, Refusal, passing
from runvars_sidecar.model.limits import REPLY_BYTES, Limits, reply_too_large
from runvars_sidecar.model.operations import NUMBER, SET, Mutation, Operation, Where
from runvars_sidecar.service.call import Call, Runtime
from runvars_sidecar.service.handlers.receipts import receipt_of
from runvars_sidecar.store.commands import Write
from runvars_sidecar.store.format import keys
from runvars_sidecar.store.outcomes import Written
from runvars_sidecar.store.reads.reader import Reader

MUTATION_WEIGHT = 1024
"""A mutation keeps Redis about as busy as this many bytes do."""

_LONGEST_TOTAL = 702
_NEAREST, _LOCAL = Where.NEAREST, Where.LOCAL


def prepared(operation: Operation, target: Any, name: str, value: bytes | None, limits: Limits) -> Mutation:
    """The mutation that a request asks for with this Target, once its name and operand are known."""
    names.check_name(name, limits)
    if_revision = target.if_revision if target.HasField("if_revision") else None
    value = operation.checked(name, value, limits)
    return Mutation(operation, name, value, _LOCAL if target.local else _NEAREST, if_revision)


def prepared_set(name: str, value: bytes, where: Where, limits: Limits) -> Mutation:
    """A Set that a handler makes for itself. The name may be a hidden one."""
    return Mutation(SET, name, SET.checked(name, value, limits), where)


def check_reply_fits(call: Call, mutations: Sequence[Mutation], other_bytes: int = 0) -> None:
    """Refuse, before it commits, a write whose reply or event might not fit a message."""
    scope_bytes = len(keys.scope_key(call.scope).encode()) + 3 * len(call.scope)
    names_bytes = len("".join([each.row + each.name for each in mutations]).encode())
    totals = sum([each.operation.operand is NUMBER for each in mutations])
    size = other_bytes + names_bytes + (scope_bytes + 40) * len(mutations) + _LONGEST_TOTAL * totals
    if size > REPLY_BYTES:
        raise reply_too_large(size)


def write_command(call: Call, limits: Limits) -> Write:
    """The command for a call that has a context, still without its mutations."""
    context = call.context
    caller, key = context.caller, context.idempotency_key
    names.check_length(caller, "caller", limits)
    if key:
        names.check_length(key, "idempotency key", limits)
    return Write(
        context.state_token,
        context.remembered_token,
        context.must_exist,
        call.client,
        call.sequence,
        call.lowest_unanswered,
        call.resent_after_ms,
        call.node,
        caller,
        key,
        call.trace[0],
        keys.scope_key(call.scope) if call.scope else "",
        [],
        False,
        receipt_of(call, key) if key else None,
    )


def submit(runtime: Runtime, call: Call, command: Write, mutations: Sequence[Mutation] = ()) -> None:
    """Queue a write that reads nothing. The call's `then` gets its outcome."""
    store = runtime.store
    uploads = store.encode(command, mutations)
    store.submit(store.locate(call.execution), command, call, call.size + MUTATION_WEIGHT * len(mutations), uploads)
    if call.line:
        call.line.seen.expect(call.scope, mutations, command.mutations)


async def earlier_memo(runtime: Runtime, call: Call, outcome: Written) -> list[bytes]:
    """What the first call evaluated, for a resend of it or a repeat of its idempotency key."""
    try:
        loaded = await Reader(runtime.store, runtime.store.locate(call.execution), call).values(outcome.memo)
    except Refusal as refusal:
        if outcome.replayed:
            raise
        raise passing(Reason.OUTCOME_UNKNOWN, refusal.metadata.get("cause", "its result came too late")) from None
    memo = [value for value in loaded if value is not None]
    if len(memo) == len(loaded):
        return memo
    gone = f"was applied at revision {outcome.revision}, but its large result has been dropped to make room"
    metadata = {"revision": str(outcome.revision)}
    if not outcome.replayed:
        raise Refusal(Reason.OUTCOME_UNKNOWN, f"This write {gone}; read the variables instead.", metadata)
    message = f"The first call under this key {gone} (RUNVARS_MAX_EXECUTION_BYTES). Nothing changed now."
    raise Refusal(Reason.RESULT_TRIMMED, message, metadata)
