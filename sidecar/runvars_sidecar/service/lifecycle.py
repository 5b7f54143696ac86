"""RecordLifecycle, GetExecution, DeleteExecution and ListExecutions."""

from typing import Any

from runvars.v1 import execution_pb2 as pb
from runvars_sidecar.model import names, values
from runvars_sidecar.model.durations import LONGEST
from runvars_sidecar.model.errors import Reason, Refusal
from runvars_sidecar.service import page_tokens
from runvars_sidecar.service.call import Call, Runtime
from runvars_sidecar.service.writes import write_command
from runvars_sidecar.store import commands, keys, listing
from runvars_sidecar.store.commands import Describe, Erase, Outcome, Particulars

_LONGEST_REASON = 4096
_ENOUGH_FOR_A_PAGE = 200
_STEPS_IN_A_PAGE = 20


def record(runtime: Runtime, call: Call) -> None:
    request: pb.RecordLifecycleRequest = call.request
    limits, lifecycle = runtime.limits, request.lifecycle
    if not pb.LIFECYCLE_STARTED <= lifecycle <= pb.LIFECYCLE_COMPLETED:
        message = "Give the lifecycle event: STARTED, PAUSED, RESUMED, FAILED, CANCELLED or COMPLETED."
        raise Refusal(Reason.INVALID_REQUEST, message)
    call.steps = [(pb.Lifecycle.Name(lifecycle).removeprefix("LIFECYCLE_").lower(), "", "")]
    if lifecycle != pb.LIFECYCLE_STARTED and (request.workflow or request.workflow_input_json or request.must_be_new):
        raise Refusal(Reason.INVALID_REQUEST, "workflow, workflow_input_json and must_be_new go only with STARTED.")
    if lifecycle == pb.LIFECYCLE_COMPLETED and call.scope:
        raise _from_a_scope("Completing")
    if not all(pb.STATE_RUNNING <= state <= pb.STATE_CANCELLED for state in request.if_state):
        raise Refusal(Reason.INVALID_REQUEST, "if_state takes RUNNING, PAUSED, FAILED and CANCELLED.")
    names.check_length(request.workflow, "workflow", limits)
    mutations = []
    if request.workflow_input_json:
        given = values.checked(request.workflow_input_json, "The workflow's input", limits)
        mutations.append(commands.mutation(commands.SET, (), keys.WORKFLOW_INPUT, given, True, None))
    event = Particulars(
        lifecycle=lifecycle,
        reason=request.reason[:_LONGEST_REASON] or None,
        ttl=_milliseconds(request, "ttl", least=1),
        keep_history=_milliseconds(request, "keep_history", least=0),
        workflow=request.workflow or None,
        must_be_new=request.must_be_new,
        if_state=sorted(set(request.if_state)) or None,
    )
    command = write_command(call, request.context, limits, mutations, event)
    command.must_exist |= lifecycle == pb.LIFECYCLE_RESUMED or bool(request.if_state)
    call.then = _recorded
    runtime.store.submit(call.execution, command, call, call.size)


def _from_a_scope(action: str) -> Refusal:
    advice = "do it from the run's own handle, or close the scope to delete only what that holds"
    return Refusal(Reason.INVALID_REQUEST, f"{action} ends the whole run, and this call has a scope; {advice}.")


def _milliseconds(request: Any, field: str, least: int) -> int | None:
    if not request.HasField(field):
        return None
    duration = getattr(request, field)
    milliseconds: int = duration.seconds * 1000 + duration.nanos // 1_000_000
    if not least <= milliseconds <= LONGEST.total_seconds() * 1000:
        raise Refusal(Reason.INVALID_REQUEST, f"{field} must be from {least} ms to {LONGEST.days} days.")
    return milliseconds


def _recorded(call: Call, outcome: Outcome, token: str) -> None:
    _, revision, description, _, replayed, *skipped = outcome
    response = pb.RecordLifecycleResponse(execution=_execution(description), state_token=token, replayed=replayed)
    response.skipped = bool(skipped)
    call.succeed(response, revision, replayed, skipped=response.skipped)


def _execution(description: list[Any]) -> pb.Execution:
    id_, state, reason, workflow, revision, started_us, changed_us, left_ms, size = description
    execution = pb.Execution(id=id_, state=state, reason=reason, workflow=workflow, revision=revision, size_bytes=size)
    execution.started_at.FromMicroseconds(started_us)
    execution.changed_at.FromMicroseconds(changed_us)
    execution.expires_in.FromMilliseconds(left_ms)
    return execution


def get(runtime: Runtime, call: Call) -> None:
    call.then = _got
    runtime.store.submit(call.execution, Describe(), call)


def _got(call: Call, outcome: Outcome, _: str) -> None:
    execution = _execution(outcome[1])
    call.succeed(pb.GetExecutionResponse(execution=execution), execution.revision)


def delete(runtime: Runtime, call: Call) -> None:
    if call.request.scope:
        raise _from_a_scope("Deleting an execution")
    call.then = _deleted
    runtime.store.submit(call.execution, Erase(call.request.state_token), call)


def _deleted(call: Call, outcome: Outcome, _: str) -> None:
    call.succeed(pb.DeleteExecutionResponse(existed=outcome[1]))


async def list_executions(runtime: Runtime, call: Call) -> None:
    request: pb.ListExecutionsRequest = call.request
    since = request.changed_since
    since_us = since.seconds * 1_000_000 + since.nanos // 1000
    cursor: listing.Cursor | None = ([], None, 0)
    if request.page_token:
        cursor = page_tokens.decode(request.page_token, listing.Cursor)
    response, size = pb.ListExecutionsResponse(), 0
    for _ in range(_STEPS_IN_A_PAGE):
        if cursor is None or len(response.executions) >= _ENOUGH_FOR_A_PAGE:
            break
        described, cursor = await listing.scan(runtime.store, cursor, call)
        for description in described:
            _, state, _, workflow, _, _, changed_us, _, _ = description
            if request.state in (0, state) and request.workflow in ("", workflow) and changed_us >= since_us:
                execution = _execution(description)
                size += execution.ByteSize()
                if size > page_tokens.PAGE_BYTES // 2:
                    # A step cannot be cut short, so what gives way is the longest part. GetExecution has it all.
                    execution.reason = execution.reason[:100]
                response.executions.append(execution)
    response.next_page_token = page_tokens.encode(cursor) if cursor else ""
    call.succeed(response)
