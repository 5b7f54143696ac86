"""The asyncio client, and the calls that belong to no execution."""

import asyncio
import contextlib
import functools
from collections.abc import AsyncIterator, Iterable, Mapping
from datetime import datetime
from typing import ClassVar, Self, Unpack

from runvars import _replies
from runvars._asyncio_transport import AsyncioTransport
from runvars._calls.execution import AsyncExecution
from runvars._files import Progress, Source, reader_of, report
from runvars._gevent import is_greenlet_kill
from runvars._importing import PART_BYTES, ImportCall
from runvars._options import StartOptions
from runvars._requests import checked_id, checked_labels
from runvars._results import ExecutionInfo, Finding, GraphCheck, State
from runvars._settings import ClientOptions, Duration, resolve
from runvars._tokens import Session
from runvars._transport import Transport
from runvars._watch import AsyncFeedWatch, WatchAllCall
from runvars.errors import ClientClosedError, RunvarsError
from runvars.v1.copy_pb2 import ImportRequest
from runvars.v1.diagnosis_pb2 import DiagnoseRequest
from runvars.v1.evaluation_pb2 import CheckGraphRequest, GraphEdge, GraphNode
from runvars.v1.execution_pb2 import ListExecutionsRequest, WatchAllRequest
from runvars.v1.pipeline_pb2 import Call

_NO_EXECUTION = Session("")
_RESUMABLE = (State.PAUSED, State.FAILED, State.CANCELLED)


class AsyncClient:
    """A connection to a sidecar for asyncio. Make one for the process; tasks, loops and forked children may share it.

    It connects on first use, batches concurrent calls, and resends after a lost reply without applying anything
    twice. `address` is HOST:PORT or unix:PATH; the default is RUNVARS_ADDRESS, or else 127.0.0.1:7411.
    """

    _transport_type: ClassVar[type[Transport]] = AsyncioTransport

    def __init__(self, address: str | None = None, **options: Unpack[ClientOptions]) -> None:
        self._transport = self._transport_type(resolve(address, **options))

    @property
    def address(self) -> str:
        """Where the sidecar is."""
        return self._transport.connection.address

    def execution(self, id: str, state_token: str = "") -> AsyncExecution:
        """A handle on the run with this id. With an earlier step's `state_token`, lost state raises StateLostError."""
        return AsyncExecution(self._transport, Session(checked_id(id), state_token))

    @contextlib.asynccontextmanager
    async def run(
        self, id: str, state_token: str = "", **options: Unpack[StartOptions]
    ) -> AsyncIterator[AsyncExecution]:
        """Start or resume an execution, and complete it when the block ends if it is still running.

        If the block raises, the execution fails with the error's type as the reason, and keeps its variables for
        another attempt. If it is cancelled or interrupted, so is the execution.
        """
        execution, timeout = self.execution(id, state_token), options.get("timeout")
        started = await execution.start(**options)
        if started.replayed or started.state is not State.RUNNING:  # A replay shows the state at the first call.
            await execution.resume(if_state=_RESUMABLE, timeout=timeout)
        # A block that deletes the execution leaves no token. Nothing is recorded then, since the id is free for others.
        try:
            yield execution
        except BaseException as error:
            stopped = isinstance(error, (asyncio.CancelledError, KeyboardInterrupt)) or is_greenlet_kill(error)
            try:
                if execution.state_token:
                    # Never the message, which may hold values.
                    await (execution.cancel if stopped else execution.fail)(type(error).__name__, timeout=timeout)
            except (RunvarsError, ClientClosedError) as unrecorded:
                error.add_note(f"runvars could not record this on the execution: {unrecorded}")
            raise
        if execution.state_token:
            await execution.complete(if_state=State.RUNNING, timeout=timeout)

    async def executions(
        self,
        *,
        state: State | None = None,
        workflow: str = "",
        labels: Mapping[str, str] | None = None,
        changed_since: datetime | None = None,
        timeout: Duration | None = None,
    ) -> AsyncIterator[ExecutionInfo]:
        """The executions that match and have all of `labels`, fetched a page at a time as they are needed.

        They come newest first: by when each was created or, once it has ended, by when it ended.
        """
        request = ListExecutionsRequest(
            state=state and f"STATE_{State(state)}", workflow=workflow, labels=checked_labels(labels)
        )
        if changed_since is not None:
            request.changed_since.FromMicroseconds(round(changed_since.timestamp() * 1e6))
        seen = set()
        while True:
            page = await self._transport.send(Call(list_executions=request), "list_executions", _NO_EXECUTION, timeout)
            for execution in page.executions:
                if execution.id not in seen:
                    seen.add(execution.id)
                    yield _replies.execution_info(execution)
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    async def watch_all(
        self, cursor: str | None = None, *, from_oldest: bool = False, timeout: Duration | None = None
    ) -> AsyncFeedWatch:
        """Follow every execution's lifecycle events: after `cursor`, or else from the oldest kept, or else from now.

        It raises HistoryTrimmedError if it has fallen so far behind that events are gone. It lasts until it is
        closed, or until a `timeout` for the whole watch raises DeadlineExceededError.
        """
        return AsyncFeedWatch(await self._open_watch_all(cursor, from_oldest, timeout))

    async def _open_watch_all(self, cursor: str | None, from_oldest: bool, timeout: Duration | None) -> WatchAllCall:
        request = WatchAllRequest(cursor=cursor, from_oldest=from_oldest and not cursor)
        call = WatchAllCall(self._transport, request, timeout)
        await call.open()
        return call

    async def import_execution(
        self, source: Source, id: str | None = None, *, check_only: bool = False, progress: Progress | None = None
    ) -> AsyncExecution:
        """Make an execution from a binary file that `export` wrote, under `id` or else its own, which must be free.

        It appears whole or not at all. `check_only` checks the file and the id, and stores nothing. `progress` gets
        the bytes sent so far, and 0 for the unknown total. The client's timeout bounds each wait for the sidecar.
        """
        read, sent = reader_of(source, self._transport), 0
        heading = ImportRequest(execution=id, check_only=check_only)
        with contextlib.closing(ImportCall(self._transport, heading)) as call:
            while part := await read(PART_BYTES):
                await self._transport.run_blocking(functools.partial(call.send, part))
                sent += len(part)
                await report(progress, sent, 0, self._transport)
            reply = await self._transport.run_blocking(call.finish)
        if check_only:
            return self.execution(reply.execution.id)
        return AsyncExecution(self._transport, self._transport.new_session(reply.execution.id, reply.state_token))

    async def check_graph(
        self, nodes: Mapping[str, str | None], edges: Iterable[tuple[str, str]], *, timeout: Duration | None = None
    ) -> GraphCheck:
        """Whether a pipeline's sources may be dispatched in parallel.

        `nodes` gives each node's id the name that it defines, or None. `edges` are (source, target).
        """
        request = CheckGraphRequest(
            nodes=[GraphNode(id=node, defines=defines) for node, defines in nodes.items()],
            edges=[GraphEdge(source=source, target=target) for source, target in edges],
        )
        reply = await self._transport.send(Call(check_graph=request), "check_graph", _NO_EXECUTION, timeout)
        shared = {entry.node: list(entry.sources) for entry in reply.shared}
        return GraphCheck(reply.must_run_serially, shared, list(reply.duplicate_names))

    async def diagnose(self, *, timeout: Duration | None = None) -> list[Finding]:
        """Check the sidecar, its Redis and its collector."""
        reply = await self._transport.send(Call(diagnose=DiagnoseRequest()), "diagnose", _NO_EXECUTION, timeout)
        return [_replies.finding(finding) for finding in reply.findings]

    async def close(self) -> None:
        """Wait for the calls in flight, and disconnect. Later calls, watches and waits raise ClientClosedError."""
        await asyncio.to_thread(self._transport.close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
