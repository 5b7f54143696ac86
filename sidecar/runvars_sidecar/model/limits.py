"""How large things may be, and what a caller is told past that."""

from dataclasses import dataclass, field
from typing import Any

from runvars_sidecar.model.errors import Reason, Refusal

KIB = 1024
MIB = 1024 * KIB
REPLY_BYTES = 4 * MIB - 64 * KIB
"""The most that a reply may carry: a stock stub's limit, less room for the envelope."""


def _limit(default: float, meaning: str, advice: str = "") -> Any:
    return field(default=default, metadata={"help": meaning, "advice": advice})


@dataclass(frozen=True, slots=True)
class Limits:
    """Each field is a setting of the same name."""

    max_value_bytes: int = _limit(2 * MIB, "A value in one write.", "store a reference instead")
    max_request_bytes: int = _limit(3 * MIB, "A request.", "split it into several calls")
    max_variable_bytes: int = _limit(16 * MIB, "A variable grown by edits.", "spread it over several")
    max_execution_bytes: int = _limit(
        128 * MIB,
        "An execution's variables and receipts. Large results are kept for replays in whatever room is left.",
        "delete variables or close finished scopes",
    )
    max_json_depth: int = _limit(128, "Nesting in a JSON value.", "flatten it")
    max_scope_depth: int = _limit(32, "Segments in a scope.", "use fewer segments")
    max_name_bytes: int = _limit(512, "An id, name, scope segment, node, caller or key.", "use a digest of it")
    max_mutations: int = _limit(1000, "Mutations in an Apply, or variables in a set task.", "split the call")
    max_rows: int = _limit(1000, "Rows in a Define.", "split the rows over several calls")
    max_read_names: int = _limit(10_000, "Names and paths in a Read.", "read fewer at a time, or all with no names")
    max_evaluation_seconds: float = _limit(1.0, "The time for one evaluation.", "simplify the expression")
    max_evaluation_bytes: int = _limit(128 * MIB, "The memory for one evaluation.", "simplify the expression")
    max_history_bytes: int = _limit(
        16 * MIB, "An execution's events, and as much again for the large old values they show; the oldest go first."
    )
    max_feed_events: int = _limit(100_000, "The namespace's lifecycle events that are kept for WatchAll.")
    max_pending_calls: int = _limit(8192, "Calls that the sidecar holds at once. One execution may have half of them.")
    max_pending_bytes: int = _limit(
        16 * MIB, "Requests that the sidecar holds at once, and as much again for each other thing that calls hold."
    )
    max_streams: int = _limit(
        4096, "Open watches and waits, of which one execution may have half, and as many Pipeline streams again."
    )

    def exceeded(self, limit: str, what: str, size: float | None = None) -> Refusal:
        """The refusal for `what` being past the field named `limit`. Leave out a size that is not known."""
        setting = f"RUNVARS_{limit.upper()}"
        most = getattr(self, limit)
        advice = self.__dataclass_fields__[limit].metadata["advice"]
        metadata = {"limit": str(most), "setting": setting}
        amount = ""
        if size is not None:
            metadata["size"] = str(size)
            amount = f"{_amount(limit, size)}, "
        message = f"{what} is {amount}over the limit of {_amount(limit, most)} ({setting}); {advice}."
        return Refusal(Reason.LIMIT_EXCEEDED, message, metadata)


def reply_too_large(size: int, advice: str = "do less in one call") -> Refusal:
    """The refusal for a reply that a stock stub could not receive."""
    return Refusal(
        Reason.LIMIT_EXCEEDED,
        f"The reply or its event could be {byte_size(size)}, more than a gRPC message holds; {advice}.",
        {"limit": str(REPLY_BYTES), "size": str(size)},
    )


def byte_size(count: float) -> str:
    """A size for people: `2 MiB` where that is exact, and otherwise every digit."""
    for unit, name in ((MIB, "MiB"), (KIB, "KiB")):
        if count and count % unit == 0:
            return f"{int(count // unit):,} {name}"
    return f"{int(count):,} bytes"


def _amount(limit: str, amount: float) -> str:
    if limit.endswith("_bytes"):
        return byte_size(amount)
    return f"{amount:g} s" if limit.endswith("_seconds") else f"{amount:,}"
