"""What every unary call goes through, whichever door it came by: admission, order, its spans and its count."""

import asyncio
import time

from runvars_sidecar.model import names
from runvars_sidecar.model.errors import Reason, Refusal, passing
from runvars_sidecar.service.call import TOO_MUCH_WAITING, Call, Runtime, Work, overloaded
from runvars_sidecar.service.line import Line
from runvars_sidecar.service.resend_order import ResendOrder


def stopping() -> Refusal:
    """The refusal for arriving during shutdown."""
    return passing(Reason.STORE_UNAVAILABLE, "the sidecar is stopping")


class Dispatcher:
    """Takes calls in, keeps each execution's in order, and counts and traces them."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.pending = 0
        self.draining = False
        self._limits, self._store = runtime.limits, runtime.store
        self._last_door = 0
        self._tracer = runtime.telemetry.tracer
        self._count = runtime.telemetry.metrics.count_call
        self._loop = asyncio.get_running_loop()
        self._requests, self._call_cost = runtime.budget.requests, runtime.budget.call_cost
        self._lines: dict[str, Line] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    def accept(self, call: Call, traceparent: str, tracestate: str, order: ResendOrder | None = None) -> None:
        """Take a call. One execution's calls apply in the order in which they are taken."""
        call.dispatcher = self
        call.started_ns = time.time_ns()
        call.trace = self._tracer.start(traceparent, tracestate)
        self.pending += 1
        door, self._last_door = self._last_door, id(call.door)
        self._store.has_several_callers = door != self._last_door
        try:
            self._admit(call, order)
        except Refusal as refusal:
            call.reject(refusal)
            return
        if self._lines and (line := self._lines.get(call.execution)) is not None:
            line.add(call)
        else:
            self._start(call)

    def _admit(self, call: Call, order: ResendOrder | None) -> None:
        limits, rpc = self._limits, call.rpc
        if rpc.has_context:
            context = call.context = call.request.context
            call.execution = context.execution
            call.node = context.node
            if scope := context.scope:
                call.scope = tuple(scope)
                names.check_scope(call.scope, limits)
            if call.node:
                names.check_length(call.node, "node", limits)
        elif rpc.has_execution:
            call.execution = call.request.execution
        if rpc.has_context or rpc.has_execution:
            names.check_execution(call.execution, limits)
        if rpc.writes and call.door.identity.read_only:
            call.identity.check_full(rpc.name)
        if call.size > limits.max_request_bytes:
            raise limits.exceeded("max_request_bytes", "The request", call.size)
        if order is not None and order.count:
            order.check_turn(call)
        if self.draining:
            raise stopping()
        cost = call.size + self._call_cost
        if not self._requests.try_to_add(call.execution, cost):
            raise overloaded(TOO_MUCH_WAITING)
        call.cost = cost

    def _start(self, call: Call) -> None:
        try:
            if call.line and call.deadline <= self._loop.time():
                raise Refusal(Reason.DEADLINE_EXCEEDED, "The call's time ran out before it was applied.")
            work = call.rpc.handler(self.runtime, call)
        except Exception as error:
            call.reject(error)
            return
        if work is not None:
            if call.execution:
                call.hold()
            self.spawn(call, work)

    def open_line(self, call: Call) -> Line:
        """Make a line for the call's execution, with the call at its front."""
        line = self._lines[call.execution] = Line(call, self._start, self._lines.pop, self.runtime.turns)
        return line

    def spawn(self, call: Call, work: Work) -> None:
        """Run a coroutine that answers the call, or queues the command that will."""
        task = asyncio.create_task(self._see_through(call, work))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _see_through(self, call: Call, work: Work) -> None:
        try:
            await work
        except Exception as error:
            call.reject(error)

    def close(self, call: Call, outcome: str, revision: int) -> None:
        """Note that a call has its answer."""
        call.done = True
        self.pending -= 1
        self._requests.add(call.execution, -call.cost)
        if call.grant:
            call.grant.close()
        rpc, started, ended = call.rpc, call.started_ns, time.time_ns()
        steps = call.steps or ((rpc.operation, "", ""),)
        key = call.context.idempotency_key if rpc.has_context else ""
        self._tracer.finish(
            call.trace,
            started,
            ended,
            rpc.name,
            call.execution,
            call.node,
            call.scope,
            outcome,
            revision,
            steps,
            key,
            call.door.identity.name,
        )
        self._count(rpc.name, outcome, (ended - started) / 1e9)
        if call.line:
            call.line.closed(call)

    async def drain(self, timeout: float) -> None:
        """Refuse new calls, and wait for those that were taken. What is left at the timeout is abandoned."""
        self.draining = True
        deadline = time.monotonic() + timeout
        while self.pending and time.monotonic() < deadline:  # noqa: ASYNC110 (a count is cheaper than an event per call)
            await asyncio.sleep(0.01)
        if self.pending:
            # Left unanswered, a write would end as gRPC's UNAVAILABLE, which tells a proxy that it was not applied.
            await self.runtime.store.close()
            await asyncio.sleep(0.01)
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
