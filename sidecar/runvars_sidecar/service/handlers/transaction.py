"""Writes that read: compute from a snapshot, then commit if all that was read is still so.

The first attempt is optimistic. After a conflict the next one takes the execution's lease, which holds other writers
back for a moment, so a slow evaluation cannot be starved. The guards, never the lease, are what keep it right.
"""

import contextlib
import itertools
import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from runvars_sidecar.model.errors import Reason, Refusal
from runvars_sidecar.model.operations import Mutation
from runvars_sidecar.service.call import Call, Runtime
from runvars_sidecar.service.handlers import writes
from runvars_sidecar.service.handlers.view import View
from runvars_sidecar.store.outcomes import Written
from runvars_sidecar.store.refusals import Conflict

_LONGEST_LEASE = 16


@dataclass(slots=True)
class Plan:
    """What a write that reads comes to.

    `memo` is all that the reply needs from the evaluation, as JSON values. It is stored, and a replay gets the first
    call's. `errors` are a Define's (row index, row key, message) for its event. With `abstain`, nothing is written and
    the outcome shows a replay. `reply_bytes` is the reply's size, names and scopes aside.
    """

    mutations: list[Mutation]
    memo: list[bytes]
    reply_bytes: int = 0
    errors: list[tuple[int, str, str]] = field(default_factory=list)
    abstain: bool = False


class Committed(NamedTuple):
    outcome: Written
    memo: list[bytes]
    token: str


async def transact(runtime: Runtime, call: Call, compute: Callable[[View], Awaitable[Plan]]) -> Committed:
    """Commit what `compute` makes of a view, calling it again after a conflict.

    A resend or a repeated idempotency key gets its first outcome, even if `compute` now raises a Refusal.
    """
    store, command = runtime.store, writes.write_command(call, runtime.limits)
    evaluation_ms, pinned = round(runtime.limits.max_evaluation_seconds * 1000), False
    holder = ""
    for attempt in itertools.count():
        holder = holder or (secrets.token_hex(8) if attempt else "")
        lease = (holder, (evaluation_ms + 500) * min(attempt, _LONGEST_LEASE)) if holder else None
        view = View(runtime, call, lease=lease, pinned=pinned)
        try:
            with contextlib.closing(view.snapshot):
                plan = await compute(view)
            writes.check_reply_fits(call, plan.mutations, plan.reply_bytes)
            evaluation = command.evaluation = view.guards()
            evaluation.abstain, evaluation.errors = plan.abstain, plan.errors or None
        except Refusal as refusal:
            if refusal.reason is Reason.HISTORY_TRIMMED:
                pinned = True
                continue
            if refusal.resend or refusal.reason is Reason.DEADLINE_EXCEEDED:
                raise
            plan, evaluation = Plan([], []), view.guards()
            evaluation.refusal = refusal.reason.value, refusal.message, list(refusal.metadata.items())
            command.evaluation = evaluation
        uploads = store.encode(command, plan.mutations, plan.memo)
        weight = call.size + 2 * sum(map(len, plan.memo))
        committed = store.run(store.locate(call.execution), command, call, weight, uploads)
        if not view.snapshot.is_open:
            # It read nothing, so it cannot conflict and has its final place in the order.
            evaluation.token = ""
            call.release()
        try:
            outcome, token = await committed
        except Conflict:
            # A call with no retry identity gets a new one from the store for each attempt.
            command.client = call.client
        else:
            break
    memo = plan.memo if outcome.memo == evaluation.memo else await writes.earlier_memo(runtime, call, outcome)
    return Committed(outcome, memo, token)
