"""Commits a write that was evaluated, if all that it read is still so.

The first attempt is optimistic. After a conflict the next one takes the execution's lease, which holds other sidecars'
writers back for a moment, so a slow evaluation cannot be starved. The guards, never the lease, are what keep it right.
"""

import contextlib
from collections.abc import Awaitable, Callable, Sequence

import msgspec

from runvars_sidecar.model.errors import Reason, Refusal
from runvars_sidecar.model.limits import KIB
from runvars_sidecar.model.operations import Mutation
from runvars_sidecar.service.call import Call, Runtime
from runvars_sidecar.service.handlers import writes
from runvars_sidecar.service.handlers.evaluated.view import View
from runvars_sidecar.store.commands import Evaluation, Fetch
from runvars_sidecar.store.commit.lane import Nobody
from runvars_sidecar.store.outcomes import Written

_LONGEST_LEASE = 16
_LARGE_RESULT = 64 * KIB


class Plan(msgspec.Struct, gc=False):
    """What an evaluated write comes to.

    `memo` is all that the reply needs from the evaluation, as JSON values. It is stored, and a replay gets the first
    call's. `errors` are a Define's (row index, row key, message) for its event. With `abstain`, nothing is written and
    the outcome shows a replay. `reply_bytes` is the reply's size, names and scopes aside.
    """

    mutations: list[Mutation]
    memo: list[bytes]
    reply_bytes: int = 0
    errors: list[tuple[int, str, str]] | None = None
    abstain: bool = False


class Transaction:
    """One attempt at a call's write, and the waiter for it. After a conflict the call's line starts another.

    A resend or a repeated idempotency key gets its first outcome, even if the evaluation now ends in a Refusal.
    """

    def __init__(self, runtime: Runtime, call: Call) -> None:
        self.runtime, self.call = runtime, call
        self.lease_ms: int | None = None
        if call.conflicts:
            evaluation_ms = round(runtime.limits.max_evaluation_seconds * 1000)
            self.lease_ms = (evaluation_ms + 500) * min(call.conflicts, _LONGEST_LEASE)
        self._command = writes.write_command(call, runtime.limits)

    def answer(self, outcome: Written, memo: Sequence[bytes], token: str) -> None:
        """Reply to the call."""
        raise NotImplementedError

    async def commit_from_a_view(self, compute: Callable[[View], Awaitable[Plan]]) -> None:
        """Commit what `compute` makes of a snapshot."""
        pinned = False
        while True:
            view = View(self.runtime, self.call, lease_ms=self.lease_ms, pinned=pinned)
            try:
                with contextlib.closing(view.snapshot):
                    plan = await compute(view)
                evaluation = view.guards()
                if plan.abstain:  # That was true of the snapshot, which was taken during the call. So is a refusal.
                    evaluation.guards = None
                return self.commit(plan, evaluation)
            except Refusal as refusal:
                if refusal.reason is not Reason.HISTORY_TRIMMED:
                    return self.fail(refusal, Evaluation())
                pinned = True

    def fail(self, refusal: Refusal, evaluation: Evaluation) -> None:
        """End the call with this refusal, unless it has had an outcome before."""
        if _leaves_no_outcome(refusal):
            self.reject(refusal)
        else:
            evaluation.refusal = _for_the_script(refusal)
            if not self.call.context.secret and (discreet := self.for_a_secret(refusal)) is not refusal:
                evaluation.if_secret, evaluation.targets = _for_the_script(discreet), self.targets()
            self.commit(Plan([], []), evaluation)

    def for_a_secret(self, refusal: Refusal) -> Refusal:
        """What to say instead if the write is to a variable that is secret already, which only Redis knows."""
        return Refusal(refusal.reason, refusal.unquoted) if refusal.unquoted else refusal

    def targets(self) -> list[tuple[str, bool]] | None:
        """The name of each variable that it writes and whether that is local, if this can be told beforehand."""
        return None

    def commit(self, plan: Plan, evaluation: Evaluation, more_is_coming: bool = False) -> None:
        """Queue the write, and let later calls follow it. Raises a Refusal if its reply might not fit."""
        store, call, command = self.runtime.store, self.call, self._command
        if call.context.secret:
            writes.make_secret(plan.mutations)
            evaluation.reads_secrets = True
        memo_bytes = sum(map(len, plan.memo))
        is_large = memo_bytes > _LARGE_RESULT
        if is_large:
            call.check_backlog()
        if call.rpc.name == "Apply" or len(plan.mutations) > 1 or plan.reply_bytes > _LARGE_RESULT:
            writes.check_reply_fits(call, command, plan.mutations, plan.reply_bytes)
        evaluation.abstain, evaluation.errors = plan.abstain, plan.errors
        command.ends_lease = bool(self.lease_ms) or None
        command.evaluation, self.memo = evaluation, plan.memo
        location = store.locate(call.execution)
        uploads = store.encode(location, command, plan.mutations, plan.memo)
        sealed = writes.carry_sealed_members(call, command) if command.key else 0
        is_large |= sealed > _LARGE_RESULT
        weight = call.size + sealed + 2 * memo_bytes + writes.MUTATION_WEIGHT * len(plan.mutations)
        store.submit(location, command, self, weight, uploads, more_is_coming and not is_large)
        if evaluation.guards is not None:
            call.in_line().guard(call)
        if call.line:
            call.line.seen.expect(call.scope, plan.mutations, command.mutations)
        if is_large:
            call.hold()  # Or small requests could pile up large results faster than Redis takes them.
        else:
            call.release()

    @property
    def deadline(self) -> float:
        return self.call.deadline

    def resolve(self, outcome: Written, token: str) -> None:
        assert self._command.evaluation
        if outcome.memo != self._command.evaluation.memo:
            self.call.dispatcher.spawn(self.call, self._answer_as_before(outcome, token))
            return
        try:
            self.answer(outcome, self.memo, token)
        except Exception as error:
            self.call.reject(error)

    async def _answer_as_before(self, outcome: Written, token: str) -> None:
        self.answer(outcome, await writes.kept_results(self.runtime, self.call, outcome, outcome.memo), token)

    def reject(self, refusal: Refusal) -> None:
        if self.lease_ms and _leaves_no_outcome(refusal):
            store = self.runtime.store
            store.submit(store.locate(self.call.execution), Fetch("", "", False, True, [], lease_ms=0), Nobody())
        self.call.reject(refusal)


def _for_the_script(refusal: Refusal) -> tuple[str, str, list[tuple[str, str]]]:
    return refusal.reason.value, refusal.message, list(refusal.metadata.items())


def _leaves_no_outcome(refusal: Refusal) -> bool:
    """Whether the call ends without a write to record the refusal, which would also have ended its lease."""
    return refusal.resend or refusal.reason is Reason.DEADLINE_EXCEEDED
