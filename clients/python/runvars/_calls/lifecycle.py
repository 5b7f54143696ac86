"""What happens to an execution as a whole."""

from datetime import timedelta
from typing import Unpack

from runvars import _replies
from runvars._calls.handle import Handle
from runvars._encoding import encode_text
from runvars._options import LifecycleOptions, StartOptions
from runvars._requests import checked_labels, wanted_states
from runvars._results import ExecutionInfo, Lifecycle
from runvars._settings import Duration, seconds
from runvars.v1.execution_pb2 import DeleteExecutionRequest, GetExecutionRequest, RecordLifecycleRequest
from runvars.v1.pipeline_pb2 import Call


class LifecycleCalls(Handle):
    async def start(self, **options: Unpack[StartOptions]) -> ExecutionInfo:
        """Record the workflow's name and input. It is optional, and on an existing execution fills in what is unset."""
        return await self.record(Lifecycle.STARTED, **options)

    async def pause(self, reason: str = "", **options: Unpack[LifecycleOptions]) -> ExecutionInfo:
        """Record a pause. Everything stays for the lifetime."""
        return await self.record(Lifecycle.PAUSED, reason, **options)

    async def resume(self, reason: str = "", **options: Unpack[LifecycleOptions]) -> ExecutionInfo:
        """Make a paused, failed or cancelled execution run again."""
        return await self.record(Lifecycle.RESUMED, reason, **options)

    async def fail(self, reason: str = "", **options: Unpack[LifecycleOptions]) -> ExecutionInfo:
        """Record a failure. Everything stays for the lifetime."""
        return await self.record(Lifecycle.FAILED, reason, **options)

    async def cancel(self, reason: str = "", **options: Unpack[LifecycleOptions]) -> ExecutionInfo:
        """Record a cancellation. Everything stays for the lifetime."""
        return await self.record(Lifecycle.CANCELLED, reason, **options)

    async def complete(self, reason: str = "", **options: Unpack[LifecycleOptions]) -> ExecutionInfo:
        """Delete variables and history, now or after `keep_history`. It may be repeated, but not from a scope."""
        return await self.record(Lifecycle.COMPLETED, reason, **options)

    async def record(self, lifecycle: Lifecycle, reason: str = "", **options: Unpack[StartOptions]) -> ExecutionInfo:
        """Record any lifecycle event, and return the execution after it."""
        request = RecordLifecycleRequest(
            lifecycle=f"LIFECYCLE_{lifecycle}",
            reason=reason,
            workflow=options.pop("workflow", ""),
            workflow_input_json=encode_text(options.pop("input")) if "input" in options else "",
            must_be_new=options.pop("must_be_new", False),
            if_state=wanted_states(options.pop("if_state", None)),
            labels=checked_labels(options.pop("labels", None)),
        )
        for field, given in (("ttl", options.pop("ttl", None)), ("keep_history", options.pop("keep_history", None))):
            if given is not None:
                getattr(request, field).FromTimedelta(timedelta(seconds=seconds(given)))
        call = Call(record_lifecycle=request)
        reply = await self._send(call, "record_lifecycle", call.record_lifecycle.context, options)
        return _replies.execution_info(reply.execution, replayed=reply.replayed, skipped=reply.skipped)

    async def describe(self, *, with_input: bool = False, timeout: Duration | None = None) -> ExecutionInfo:
        """The execution's state, labels, size and time left, and perhaps its input. It does not renew the lifetime."""
        call = Call(get_execution=GetExecutionRequest(execution=self.id, with_input=with_input))
        reply = await self._transport.send(call, "get_execution", self._session, timeout)
        return _replies.execution_info(
            reply.execution, input_json=reply.workflow_input_json, input_masked=reply.input_masked
        )

    async def delete_execution(self, *, timeout: Duration | None = None) -> bool:
        """Remove the execution and all trace of it, which frees the id. Returns whether there was one.

        It raises StateLostError if a newer run than this handle's has the id, and is refused from a scope.
        It is never resent, since it could then remove a new run: a lost reply raises OutcomeUnknownError.
        """
        request = DeleteExecutionRequest(execution=self.id, state_token=self.state_token, scope=self._scope)
        call = Call(delete_execution=request)
        existed: bool = (await self._transport.send(call, "delete_execution", self._session, timeout)).existed
        return existed
