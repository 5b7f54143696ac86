"""The single write path: every kind of write ends as one command with a list of plain mutations."""

from collections.abc import Iterable, Sequence
from typing import Any

from runvars_sidecar.model import names, paths
from runvars_sidecar.model.errors import UNREADABLE, Reason, Refusal, passing
from runvars_sidecar.model.limits import REPLY_BYTES, Limits, reply_too_large
from runvars_sidecar.model.operations import INCREMENT, SET, TAKE, Mutation, Operation, Where
from runvars_sidecar.model.secrecy import Secrecy
from runvars_sidecar.service.call import Call, Runtime
from runvars_sidecar.service.handlers.receipts import receipt_of
from runvars_sidecar.service.turns import LARGE_REQUEST
from runvars_sidecar.store.commands import Write
from runvars_sidecar.store.format import codec, keys, sealing
from runvars_sidecar.store.format.sealing import Named
from runvars_sidecar.store.outcomes import Written
from runvars_sidecar.store.reads.reader import Reader
from runvars_sidecar.telemetry.spans import Step

MUTATION_WEIGHT = 1024
"""A mutation keeps Redis about as busy as this many bytes do."""

LONGEST_REASON = 4096

_LONGEST_TOTAL = 702
_LONGEST_SHOWN = 1024
_NEAREST, _LOCAL = Where.NEAREST, Where.LOCAL


def prepared(operation: Operation, target: Any, steps: Sequence[str], value: bytes | None, limits: Limits) -> Mutation:
    """The mutation that a request asks for with this Target, once its operand and the steps of its name are known."""
    name = steps[0]
    names.check_name(name, limits)
    if_revision = target.if_revision if target.HasField("if_revision") else None
    where = _LOCAL if target.local else _NEAREST
    if len(steps) == 1 and not target.path:
        return Mutation(operation, name, operation.checked(name, value, limits), where, if_revision)
    path = paths.to_write_at(steps, target.path, limits)
    value = operation.checked(paths.dotted(name, path)[:_LONGEST_SHOWN], value, limits, len(path))
    return Mutation(operation, name, value, where, if_revision, "", path)


def span_step(mutation: Mutation) -> Step:
    name = paths.dotted(mutation.name, mutation.path)[:_LONGEST_SHOWN] if mutation.path else mutation.name
    return mutation.operation.name, name, mutation.value


def set_of_a_result(name: str, result: str, where: Where, limits: Limits, row: str = "") -> Mutation:
    """A Set of what an evaluation gave, which has checked all but that an object gives each key once."""
    value = result.encode()
    return Mutation(SET, name, SET.checked(name, value, limits) if result[0] == "{" else value, where, None, row)


def check_reply_fits(call: Call, command: Write, mutations: Sequence[Mutation], other_bytes: int = 0) -> None:
    """Refuse, before it commits, a write whose reply or event might not fit a message. Its takes get what is left."""
    scope_bytes = len(keys.scope_key(call.scope).encode()) + 3 * len(call.scope)
    texts, operations = [each.name + each.row for each in mutations], [each.operation for each in mutations]
    texts += ["....".join(("", *each.path)) for each in mutations if each.path]
    size = other_bytes + len("".join(texts).encode()) + (scope_bytes + 40) * len(mutations)
    size += _LONGEST_TOTAL * operations.count(INCREMENT)
    if size > REPLY_BYTES:
        raise reply_too_large(size)
    if TAKE in operations:
        call.check_backlog()
        command.room_in_reply = REPLY_BYTES - size


def write_command(call: Call, limits: Limits) -> Write:
    """The command for a call that has a context, still without its mutations."""
    context = call.context
    caller, key = context.caller, context.idempotency_key
    if caller:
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
        reason=context.reason[:LONGEST_REASON] or None,
        identity=call.door.identity.name or None,
    )


def make_secret(mutations: Iterable[Mutation]) -> None:
    for mutation in mutations:
        mutation.secrecy = Secrecy.SECRET


def submit(runtime: Runtime, call: Call, command: Write, mutations: Sequence[Mutation] = ()) -> None:
    """Queue a write that reads nothing. The call's `then` gets its outcome."""
    store = runtime.store
    if call.context.secret:
        make_secret(mutations)
    location = store.locate(call.execution)
    uploads = store.encode(location, command, mutations)
    sealed = carry_sealed_members(call, command) if command.key else 0
    store.submit(location, command, call, call.size + sealed + MUTATION_WEIGHT * len(mutations), uploads)
    if call.line:
        call.line.seen.expect(call.scope, mutations, command.mutations)
    if sealed > LARGE_REQUEST:
        call.hold()  # The execution's later calls take less room while they are still JSON.


def carry_sealed_members(call: Call, command: Write) -> int:
    """Count what sealing has added to a command's members as part of its request. Returns that size."""
    if size := sealing.OVERHEAD * sum(map(codec.members_brought, command.mutations)):
        call.carry(size, may_overdraw=True)
    return size


def unreadable(refusal: Refusal, outcome: Written) -> Refusal:
    """The refusal for a write whose result can't be opened. It must not say that nothing changed."""
    message = f"This write was applied at revision {outcome.revision}, but its result can't be read. {refusal.message}"
    return (
        refusal if outcome.replayed else Refusal(Reason.OUTCOME_UNKNOWN, message, {"revision": str(outcome.revision)})
    )


async def kept_results(
    runtime: Runtime, call: Call, outcome: Written, stored: Sequence[str], owners: Sequence[Named] | None = None
) -> list[bytes]:
    """The JSON of an outcome's stored values, such as what the first call evaluated or what a take removed."""
    try:
        loaded = await Reader(runtime.store, runtime.store.locate(call.execution), call).values(stored, owners)
    except Refusal as refusal:
        if outcome.replayed:
            raise
        if refusal.reason in UNREADABLE:
            raise unreadable(refusal, outcome) from None
        raise passing(Reason.OUTCOME_UNKNOWN, refusal.metadata.get("cause", "its result came too late")) from None
    kept = [value for value in loaded if value is not None]
    if len(kept) == len(loaded):
        return kept
    gone = f"was applied at revision {outcome.revision}, but its large result has been dropped to make room"
    metadata = {"revision": str(outcome.revision)}
    if not outcome.replayed:
        raise Refusal(Reason.OUTCOME_UNKNOWN, f"This write {gone}; read the variables instead.", metadata)
    message = f"The first call under this key {gone} (RUNVARS_MAX_EXECUTION_BYTES). Nothing changed now."
    raise Refusal(Reason.RESULT_TRIMMED, message, metadata)
