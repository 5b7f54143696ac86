"""The client for threads: the asyncio client's own code, over a transport that blocks rather than suspends."""

import contextlib
import functools
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, Unpack

from runvars._blocking_transport import BlockingTransport
from runvars._calls.execution import AsyncExecution
from runvars._client import AsyncClient
from runvars._options import StartOptions
from runvars._requests import event_filter
from runvars._results import Operation
from runvars._settings import ClientOptions, Duration
from runvars._watch import FeedWatch, Watch

_P = ParamSpec("_P")
_T = TypeVar("_T")


def _finish(coroutine: Any) -> Any:
    """Run a coroutine that never suspends."""
    try:
        coroutine.send(None)
    except StopIteration as done:
        return done.value
    raise RuntimeError("a blocking call tried to suspend")


def _blocking(method: Callable[Concatenate[Any, _P], Awaitable[_T]]) -> Callable[Concatenate[Any, _P], _T]:
    @functools.wraps(method)
    def call(self: Any, /, *args: _P.args, **keywords: _P.kwargs) -> _T:
        result: _T = _finish(method(self._inner, *args, **keywords))
        return result

    return call


def _giving_handle(
    method: Callable[Concatenate[Any, _P], Awaitable[AsyncExecution]],
) -> Callable[Concatenate[Any, _P], "Execution"]:
    @functools.wraps(method)
    def call(self: Any, /, *args: _P.args, **keywords: _P.kwargs) -> "Execution":
        return Execution(_finish(method(self._inner, *args, **keywords)))

    return call


def _iterating(
    method: Callable[Concatenate[Any, _P], AsyncIterator[_T]],
) -> Callable[Concatenate[Any, _P], Iterator[_T]]:
    @functools.wraps(method)
    def call(self: Any, /, *args: _P.args, **keywords: _P.kwargs) -> Iterator[_T]:
        items = method(self._inner, *args, **keywords)
        with contextlib.suppress(StopAsyncIteration):
            while True:
                yield _finish(anext(items))

    return call


class Execution:
    """One run of a workflow, seen from a scope and a node. Get one from `Client.execution`; threads may share it."""

    def __init__(self, inner: AsyncExecution) -> None:
        self._inner = inner

    @property
    def id(self) -> str:
        """The execution's id."""
        return self._inner.id

    @property
    def state_token(self) -> str:
        """Stands for the state seen so far. Give it to the next step's `client.execution`, so that a loss is loud."""
        return self._inner.state_token

    def scope(self, *path: str | int) -> Self:
        """A handle on a scope below this one. It shares this one's state token."""
        return type(self)(self._inner.scope(*path))

    def node(self, name: str) -> Self:
        """A handle whose calls come from this step of the workflow. It shares this one's state token."""
        return type(self)(self._inner.node(name))

    set = _blocking(AsyncExecution.set)
    increment = _blocking(AsyncExecution.increment)
    append = _blocking(AsyncExecution.append)
    extend = _blocking(AsyncExecution.extend)
    take = _blocking(AsyncExecution.take)
    trim = _blocking(AsyncExecution.trim)
    merge = _blocking(AsyncExecution.merge)
    delete = _blocking(AsyncExecution.delete)
    update = _blocking(AsyncExecution.update)
    mutate = _blocking(AsyncExecution.mutate)
    apply = _blocking(AsyncExecution.apply)
    close_scope = _blocking(AsyncExecution.close_scope)
    get = _blocking(AsyncExecution.get)
    read = _blocking(AsyncExecution.read)
    evaluate = _blocking(AsyncExecution.evaluate)
    render = _blocking(AsyncExecution.render)
    wait_until = _blocking(AsyncExecution.wait_until)
    define = _blocking(AsyncExecution.define)
    define_per_row = _blocking(AsyncExecution.define_per_row)
    run_task = _blocking(AsyncExecution.run_task)
    start = _blocking(AsyncExecution.start)
    pause = _blocking(AsyncExecution.pause)
    resume = _blocking(AsyncExecution.resume)
    fail = _blocking(AsyncExecution.fail)
    cancel = _blocking(AsyncExecution.cancel)
    complete = _blocking(AsyncExecution.complete)
    record = _blocking(AsyncExecution.record)
    describe = _blocking(AsyncExecution.describe)
    delete_execution = _blocking(AsyncExecution.delete_execution)
    fork = _giving_handle(AsyncExecution.fork)
    export = _blocking(AsyncExecution.export)
    history = _iterating(AsyncExecution.history)

    def watch(
        self,
        *names: str,
        scope: Sequence[str | int] = (),
        node: str = "",
        operations: Sequence[Operation] = (),
        after_revision: int | None = None,
        timeout: Duration | None = None,
    ) -> Watch:
        """Follow the events after `after_revision`, or else from now: a write made after this returns is seen.

        It is narrowed as `history` is, but lifecycle events always come. It lasts until the run ends, or
        until a `timeout` for the whole watch raises DeadlineExceededError.
        """
        wanted = event_filter(names, scope, node, operations)
        return Watch(_finish(self._inner._open_watch(wanted, after_revision, timeout)))

    def __repr__(self) -> str:
        return repr(self._inner).replace("Async", "", 1)


class _NeverSuspendingClient(AsyncClient):
    _transport_type = BlockingTransport


class Client:
    """A connection to a sidecar. Make one for the process; threads and forked children may share it.

    It connects on first use, batches concurrent calls, and resends after a lost reply without applying anything
    twice. `address` is HOST:PORT or unix:PATH; the default is RUNVARS_ADDRESS, or else 127.0.0.1:7411.
    """

    def __init__(self, address: str | None = None, **options: Unpack[ClientOptions]) -> None:
        self._inner = _NeverSuspendingClient(address, **options)

    @property
    def address(self) -> str:
        """Where the sidecar is."""
        return self._inner.address

    def execution(self, id: str, state_token: str = "") -> Execution:
        """A handle on the run with this id. With an earlier step's `state_token`, lost state raises StateLostError."""
        return Execution(self._inner.execution(id, state_token))

    @contextlib.contextmanager
    def run(self, id: str, state_token: str = "", **options: Unpack[StartOptions]) -> Iterator[Execution]:
        """Start or resume an execution, and complete it when the block ends if it is still running.

        If the block raises, the execution fails with the error's type as the reason, and keeps its variables for
        another attempt. If it is interrupted or its greenlet is killed, the execution is cancelled.
        """
        running = self._inner.run(id, state_token, **options)
        execution = Execution(_finish(running.__aenter__()))
        try:
            yield execution
        except BaseException as error:
            _finish(running.__aexit__(type(error), error, error.__traceback__))
            raise
        _finish(running.__aexit__(None, None, None))

    def watch_all(
        self, cursor: str | None = None, *, from_oldest: bool = False, timeout: Duration | None = None
    ) -> FeedWatch:
        """Follow every execution's lifecycle events: after `cursor`, or else from the oldest kept, or else from now.

        It raises HistoryTrimmedError if it has fallen so far behind that events are gone. It lasts until it is
        closed, or until a `timeout` for the whole watch raises DeadlineExceededError.
        """
        return FeedWatch(_finish(self._inner._open_watch_all(cursor, from_oldest, timeout)))

    executions = _iterating(AsyncClient.executions)
    import_execution = _giving_handle(AsyncClient.import_execution)
    check_graph = _blocking(AsyncClient.check_graph)
    diagnose = _blocking(AsyncClient.diagnose)

    def close(self) -> None:
        """Wait for the calls in flight, and disconnect. Later calls, watches and waits raise ClientClosedError."""
        self._inner._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
