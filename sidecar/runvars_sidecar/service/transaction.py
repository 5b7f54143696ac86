"""Writes that read: compute from a snapshot, then commit if all that was read is still so.

The first attempt is optimistic. After a conflict the next one takes the execution's lease, which holds other writers
back for a moment, so a slow evaluation cannot be starved. The guards, never the lease, are what keep it right.
"""

import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass, field

from runvars_sidecar.model.errors import Reason, Refusal
from runvars_sidecar.model.limits import KIB, MIB
from runvars_sidecar.model.names import Scope
from runvars_sidecar.service.call import Call, Runtime
from runvars_sidecar.service.writes import check_reply_fits, write_command
from runvars_sidecar.store import keys
from runvars_sidecar.store.commands import Evaluation, Mutation, Outcome, Particulars
from runvars_sidecar.store.refusals import Conflict
from runvars_sidecar.store.snapshot import Snapshot
from runvars_sidecar.store.wants import Found, Want

# Past either of these, checking each read would block Redis for long, so any change at all is a conflict.
_MOST_GUARDED_SCOPES = 4000
_MOST_GUARDED_BYTES = 2 * MIB
_LONGEST_LEASE = 16
_MOST_LISTED_SINGLY = 8
_MOST_PASSED_OVER = 16


class View:
    """One snapshot of the call's execution, which notes what is read from it. Nothing is fetched until it is asked."""

    def __init__(
        self,
        runtime: Runtime,
        call: Call,
        lease: str | None = None,
        lease_ms: int = 0,
        on_queued: Callable[[], None] | None = None,
    ) -> None:
        context = call.request.context
        self.snapshot = Snapshot(
            runtime.store,
            call.execution,
            call,
            token=context.state_token,
            remembered=context.remembered_token,
            must_exist=context.must_exist,
            lease=(lease, lease_ms),
            on_queued=on_queued,
        )
        self._limits = runtime.limits
        self._lease = lease
        self._reads: list[tuple[str, bool, str, int, int]] = []
        self._scopes_read = self._bytes_read = 0
        self._read_everything = self._read_builtins = False

    async def read(self, wants: Sequence[Want]) -> list[Found | None]:
        """What each want finds: None if there is no such variable."""
        results = [self._counted(found) async for found in self.snapshot.read(wants)]
        for want, found in zip(wants, results, strict=True):
            distance = len(want.scope) - len(found.scope) if found else 0
            revision = found.revision if found else 0
            self._reads.append((keys.scope_key(want.scope), want.local_only, want.name, distance, revision))
            self._scopes_read += len(want.scope) + 1
        return results

    async def visible(self, scope: Scope, *, local_only: bool = False) -> dict[str, Found]:
        """Every variable that a scope sees, sorted by name."""
        return dict([variable async for variable in self._all(self.snapshot.visible(scope, local_only=local_only))])

    async def held_by(self, siblings: Sequence[Scope]) -> list[dict[str, Found]]:
        """The variables that each of these scopes, which have one parent, holds itself."""
        if len(siblings) <= _MOST_LISTED_SINGLY:
            return [await self.visible(scope, local_only=True) for scope in siblings]
        self._read_everything = True
        held: dict[Scope, dict[str, Found]] = {scope: {} for scope in siblings}
        first_keys = {scope: keys.variable_key(scope, "") for scope in siblings}
        last_key, others = max(first_keys.values()), 0
        # One scan covers them, unless it meets so much else that a long list's calls would take quadratic time.
        async for name, found in self.snapshot.below(siblings[0][:-1], min(first_keys.values())):
            if found.scope in held:
                self._counted(found)
                held[found.scope][name] = found
                continue
            key = keys.variable_key(found.scope, "")
            others += 1 + len(found.value or "") // KIB
            if key > last_key or others > _MOST_PASSED_OVER * len(siblings):
                for scope in siblings:
                    if first_keys[scope] > key:
                        held[scope] = await self.visible(scope, local_only=True)
                break
        return list(held.values())

    async def _all(self, variables: AsyncIterator[tuple[str, Found]]) -> AsyncIterator[tuple[str, Found]]:
        self._read_everything = True
        async for name, found in variables:
            self._counted(found)
            yield name, found

    async def some_names(self, scope: Scope, most: int = 1000) -> list[str]:
        """The first names that a scope sees, for a suggestion. This does not count as a read."""
        return await self.snapshot.some_names(scope, most)

    async def builtins(self) -> tuple[str, int]:
        """The workflow's name, and the run's start in Unix microseconds, which is now if the write will create it."""
        await self.snapshot.open()
        self._read_builtins = True
        return self.snapshot.workflow, self.snapshot.started_us

    def _counted(self, found: Found | None) -> Found | None:
        self._bytes_read += len(found.value or "") if found else 0
        if self._bytes_read > self._limits.max_evaluation_bytes // 2:
            raise self._limits.exceeded("max_evaluation_bytes", "The memory for the variables that it reads")
        return found

    def guards(self, memo: str = "") -> Evaluation:
        """What must still hold for a write that was computed from this view."""
        snapshot = self.snapshot
        too_much = self._scopes_read > _MOST_GUARDED_SCOPES or self._bytes_read > _MOST_GUARDED_BYTES
        everything = self._read_everything or too_much
        evaluation = Evaluation(snapshot.token, snapshot.revision, [] if everything else self._reads, memo, everything)
        evaluation.lease = self._lease
        if self._read_builtins:
            evaluation.started_us, evaluation.workflow = snapshot.started_us, snapshot.workflow
        return evaluation


@dataclass(slots=True)
class Plan:
    """What a write that reads comes to.

    `memo` is all that the reply needs from the evaluation. It is stored, and a replay gets the first call's.
    `errors` are a Define's (row index, row key, message) for its event. With `abstain`, nothing is written and the
    outcome shows a replay. `reply_bytes` is the reply's size, names and scopes aside, if not the memo's.
    """

    mutations: list[Mutation]
    memo: str
    errors: list[tuple[int, str, str]] = field(default_factory=list)
    abstain: bool = False
    reply_bytes: int | None = None


async def transact(runtime: Runtime, call: Call, compute: Callable[[View], Awaitable[Plan]]) -> tuple[Outcome, str]:
    """Commit what `compute` makes of a view, calling it again after a conflict. Returns the outcome and state token.

    A resend or a repeated idempotency key gets its first outcome, even if `compute` now raises a Refusal.
    """
    command = write_command(call, call.request.context, runtime.limits, [])
    evaluation_ms = round(runtime.limits.max_evaluation_seconds * 1000)
    attempt = -1
    while True:
        attempt += 1
        lease_ms = (evaluation_ms + 500) * min(attempt, _LONGEST_LEASE)
        view = View(runtime, call, secrets.token_hex(8) if attempt else None, lease_ms)
        try:
            plan = await compute(view)
            memo_bytes = len(plan.memo.encode())
            check_reply_fits(plan.mutations, memo_bytes if plan.reply_bytes is None else plan.reply_bytes)
            command.evaluation = view.guards(plan.memo)
            command.evaluation.abstain = plan.abstain
        except Refusal as refusal:
            if refusal.reason is Reason.HISTORY_TRIMMED:
                continue
            if refusal.resend or refusal.reason is Reason.DEADLINE_EXCEEDED:
                raise
            plan, memo_bytes = Plan([], ""), 0
            command.evaluation = view.guards()
            command.evaluation.refusal = refusal.reason.value, refusal.message, dict(refusal.metadata)
        command.mutations = plan.mutations
        command.particulars = Particulars(errors=plan.errors) if plan.errors else None
        committed = runtime.store.run(call.execution, command, call, call.size + 2 * memo_bytes)
        if not view.snapshot.is_open:
            # It read nothing, so it cannot conflict and has its final place in the order.
            command.evaluation.token = ""
            call.release()
        try:
            return await committed
        except Conflict:
            # A call with no retry identity gets a new one from the store for each attempt.
            command.client = call.client
