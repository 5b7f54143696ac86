"""The script's refusals, put into words."""

from runvars_sidecar.model import values
from runvars_sidecar.model.errors import Reason, Refusal, quoted
from runvars_sidecar.model.limits import Limits
from runvars_sidecar.store.commands import APPEND, INCREMENT, MERGE, Outcome

_NEEDS = {INCREMENT: "increment needs a number", APPEND: "append needs an array", MERGE: "merge needs an object"}
_MESSAGES = {
    "EXECUTION_COMPLETED": "has completed and its variables are gone; use a new id for a new run.",
    "EXECUTION_EXPIRED": "went unused for its whole lifetime and was deleted; start a new run, with a longer ttl.",
    "EXECUTION_NOT_FOUND": "does not exist in this namespace; check the id.",
    "EXECUTION_EXISTS": "already exists; use a new id, or leave out must_be_new.",
    "IDEMPOTENCY_KEY_REUSED": "has this key, in this scope and node, for another request; give each call its own "
    "key, or set first_wins if only the operands differ.",
    "OUTCOME_UNKNOWN": "no longer has the receipt of this resend, so it may or may not have been applied; read the "
    "variable, or repeat the call under its idempotency key.",
    "STATE_LOST": "has lost state in Redis (it was emptied, restored or failed over, or the execution was deleted); "
    "start the run again under a new id.",
}


class Conflict(Refusal):
    """What a write read has changed since. The write is computed again, so no caller sees this."""

    def __init__(self) -> None:
        super().__init__(Reason.INTERNAL, "What the write read has changed.")


def refusal_of(outcome: Outcome, execution: str, limits: Limits) -> Refusal:
    """The refusal for an outcome that starts with a reason."""
    match outcome:
        case ["CONFLICT"]:
            return Conflict()
        case ["EVALUATION_FAILED", [reason, message, metadata]]:
            return Refusal(Reason(reason), message, metadata or None)
        case ["LIMIT_EXCEEDED", limit, size, name]:
            return limits.exceeded(limit, f"After this write, {quoted(name)}", size)
        case ["LIMIT_EXCEEDED", limit, size]:
            return limits.exceeded(limit, "After this write, the execution", size)
        case ["TYPE_MISMATCH", name, first_character, operation]:
            message = f"{quoted(name)} holds {values.kind_of(first_character)}, and {_NEEDS[operation]}; set it first."
        case ["REVISION_MISMATCH", name, revision]:
            found = f"last changed at revision {revision}" if revision else "is absent"
            message = f"{quoted(name)} {found}, which if_revision does not allow; read it and try again."
            return Refusal(Reason.REVISION_MISMATCH, message, {"revision": str(revision)})
        case ["NUMBER_OUT_OF_RANGE", name]:
            message = f"The total of {quoted(name)} would be beyond a double's range or 700 digits."
        case ["UNSUPPORTED_FORMAT", found, known]:
            message = f"The execution is stored in format {found}, and this sidecar reads format {known}; upgrade it."
        case ["INVALID_REQUEST"]:
            message = "The state token is malformed; pass one from a reply, unchanged."
        case ["STORE_FULL"]:
            message = "Redis is out of memory; complete or delete executions, or raise its maxmemory."
        case _:
            message = f"The execution {quoted(execution)} {_MESSAGES[outcome[0]]}"
    return Refusal(Reason(outcome[0]), message)


def history_trimmed(needed: int, oldest: int) -> Refusal:
    """The refusal for needing an event that is no longer kept."""
    return Refusal(
        Reason.HISTORY_TRIMMED,
        f"Revision {needed} is no longer in history, which now starts at {oldest}; start again from the present, "
        "or keep more (RUNVARS_MAX_HISTORY_BYTES, keep_history).",
        {"oldest_revision": str(oldest)},
    )
