"""The script's refusals, put into words."""

from runvars_sidecar.model import json_tree, labels, paths, secrecy, values
from runvars_sidecar.model.errors import Reason, Refusal, quoted
from runvars_sidecar.model.limits import Limits, reply_too_large
from runvars_sidecar.model.operations import OPERATIONS
from runvars_sidecar.store import sealed_fields
from runvars_sidecar.store.format import codec
from runvars_sidecar.store.format.constants import Format
from runvars_sidecar.store.format.sealing import Sealer, altered, key_missing
from runvars_sidecar.store.outcomes import Details, OldFormat, Refused

_MESSAGES = {
    "EXECUTION_COMPLETED": "has completed; use a new id for a new run, or peek at what keep_history has kept.",
    "EXECUTION_EXPIRED": "went unused for its whole lifetime and was deleted; start a new run, with a longer ttl.",
    "EXECUTION_NOT_FOUND": "does not exist in this namespace; check the id.",
    "EXECUTION_EXISTS": "already exists, or has ended and is still remembered; use a new id, or delete it first.",
    "OUTCOME_UNKNOWN": "has ended or moved on since this write was first sent, so the write may or may not have been "
    "applied. This copy of it changed nothing.",
    "STATE_LOST": "has lost state in Redis (it was emptied, restored or failed over, or the execution was deleted); "
    "start the run again under a new id.",
}


class Conflict(Refusal):
    """What a write read has changed since. The write is computed again, so no caller sees this."""

    def __init__(self) -> None:
        super().__init__(Reason.INTERNAL, "What the write read has changed.")


class NotMigrated(Refusal):
    """An observer has met an execution of an earlier format. It is served another way, so no caller sees this."""

    def __init__(self, found: OldFormat) -> None:
        super().__init__(Reason.INTERNAL, "The execution has not been migrated.")
        self.found = found


class CopyGone(Refusal):
    """The temporary copy that an observer was reading has made way for a newer one, so no caller sees this."""

    def __init__(self) -> None:
        super().__init__(Reason.INTERNAL, "The copy of the execution has gone.")


def refusal_of(refused: Refused, execution: str, limits: Limits, sealer: Sealer) -> Refusal:
    try:
        details = sealed_fields.opened_details(refused.details, sealer)
    except Refusal as unopened:
        return unopened
    name = quoted(paths.dotted(details.name, codec.decoded_steps(details.path)))
    if details.refusal:
        reason, message, metadata = details.refusal
        return Refusal(Reason(reason), message, dict(metadata))
    match refused.reason:
        case "COPY_GONE":
            return CopyGone()
        case "FELL_BEHIND":
            message = (
                "The events after this cursor are no longer all kept; list the executions and follow from now, "
                "or keep more (RUNVARS_MAX_FEED_EVENTS)."
            )
            return Refusal(Reason.HISTORY_TRIMMED, message)
        case "FEED_LOST":
            message = "Redis no longer has the events up to this cursor; list the executions and follow from now."
            return Refusal(Reason.STATE_LOST, message)
        case "LIMIT_EXCEEDED" if details.limit == "labels":
            return labels.too_many()
        case "LIMIT_EXCEEDED" if details.limit == "work":
            message = f"This call's edits, up to one in {name}, would keep Redis busy for too long; split the call."
        case "LIMIT_EXCEEDED" if details.limit == "reply":
            return reply_too_large(details.size, "take fewer elements, or read a large one and then delete it")
        case "LIMIT_EXCEEDED":
            what = name if details.name else "the execution"
            counted = ", with what encryption adds to each value and member," if sealer.key_id else ""
            return limits.exceeded(details.limit, f"After this write, {what}{counted}", details.size)
        case "ENCRYPTION_KEY_MISSING":
            return key_missing([key_id for key_id in details.found.split() if not sealer.has_key(key_id)])
        case "DATA_ALTERED":
            return altered()
        case "SECRET_WITHHELD":
            return secrecy.withheld(name if details.name else "The first result under this key")
        case "TYPE_MISMATCH":
            message = f"{name} holds {_mismatch(details)}."
        case "REVISION_MISMATCH":
            found = f"last changed at revision {details.revision}" if details.revision else "is absent"
            message = f"{name} {found}, which if_revision does not allow; read it and try again."
            return Refusal(Reason.REVISION_MISMATCH, message, {"revision": str(details.revision)})
        case "IDEMPOTENCY_KEY_REUSED":
            message = (
                f"A different request had this key, in this scope and node, at revision {details.revision}. "
                "A new call needs its own key. A retry whose operands may differ needs first_wins. "
                "To redo a step that you have fixed, fork the run from before that revision."
            )
        case "NUMBER_OUT_OF_RANGE":
            message = f"The total of {name} would be beyond a double's range or 700 digits."
        case "UNSUPPORTED_FORMAT":
            stored = f"The execution is stored in format {details.format}"
            message = f"{stored}, and this sidecar reads up to format {Format.NUMBER}; upgrade it."
        case "INVALID_REQUEST":
            message = "The state token is malformed; pass one from a reply, unchanged."
        case "STORE_FULL":
            message = "Redis is out of memory; delete variables, complete or delete executions, or raise its maxmemory."
        case _:
            return about(execution, Reason(refused.reason))
    return Refusal(Reason(refused.reason), message)


def _mismatch(details: Details) -> str:
    operation, held = OPERATIONS[details.operation], values.kind_of(details.found)
    if not details.step:
        return f"{held}, and {operation.name} needs {operation.needs}; set it first"
    step = str(codec.decoded_steps([details.step])[0])
    if details.found != "[":
        return f"{held}, so the path can't go on to {quoted(step)}; set it to an object first"
    if json_tree.index_of(step) is None:
        return f"an array, so the next step must be an index such as 0 or -1, not {quoted(step)}"
    return f"an array of length {details.size}, which has no element {step}; to add one, append it"


def about(execution: str, reason: Reason) -> Refusal:
    """The refusal for something that is so of the whole execution."""
    return Refusal(reason, f"The execution {quoted(execution)} {_MESSAGES[reason]}")


def history_trimmed(needed: int, oldest: int) -> Refusal:
    """The refusal for needing an event that is no longer kept."""
    return Refusal(
        Reason.HISTORY_TRIMMED,
        f"Revision {needed} is no longer in history, which now starts at {oldest}; start again from the present, "
        "or keep more (RUNVARS_MAX_HISTORY_BYTES, keep_history).",
        {"oldest_revision": str(oldest)},
    )


def value_not_kept(what: str) -> Refusal:
    """The refusal for needing an old value that has been dropped."""
    return Refusal(
        Reason.HISTORY_TRIMMED,
        f"What {what} held at that revision is no longer in history; read a later revision, or keep more "
        "(RUNVARS_MAX_HISTORY_BYTES).",
    )
