"""The place from which calls are made."""

from collections.abc import Awaitable, Mapping
from typing import Any, Self

from runvars._options import fill_options
from runvars._requests import segments
from runvars._settings import Duration
from runvars._tokens import Session
from runvars._transport import Transport
from runvars.v1.context_pb2 import CallContext
from runvars.v1.pipeline_pb2 import Call


class Handle:
    """An execution, a scope in it and a node. Making one sends nothing."""

    def __init__(self, transport: Transport, session: Session, scope: tuple[str, ...] = (), node: str = "") -> None:
        self._transport = transport
        self._session = session
        self._scope = scope
        self._node = node

    @property
    def id(self) -> str:
        """The execution's id."""
        return self._session.execution

    @property
    def state_token(self) -> str:
        """Stands for the state seen so far. Give it to the next step's `client.execution`, so that a loss is loud."""
        return self._session.state_token

    def scope(self, *path: str | int) -> Self:
        """A handle on a scope below this one. It shares this one's state token."""
        return type(self)(self._transport, self._session, self._scope + segments(path), self._node)

    def node(self, name: str) -> Self:
        """A handle whose calls come from this step of the workflow. It shares this one's state token."""
        return type(self)(self._transport, self._session, self._scope, name)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id!r} scope={self._scope!r} node={self._node!r}>"

    def _send(self, call: Call, kind: str, context: CallContext, options: Mapping[str, Any]) -> Awaitable[Any]:
        """Fill in the request's context, and send it."""
        timeout, remembered = self._fill_context(context, options)
        # A peek may show a write that no replica has yet, so its token is not remembered.
        peeks = call.read.peek if kind == "read" else kind == "evaluate" and call.evaluate.peek
        carried = (context.state_token, None if peeks else remembered)
        return self._transport.send(call, kind, self._session, timeout, carried)

    def _fill_context(self, context: CallContext, options: Mapping[str, Any]) -> tuple[Duration | None, str]:
        """Returns the call's timeout, and the token that the client remembers for the execution."""
        session = self._session
        context.execution = session.execution
        context.caller = self._transport.caller
        context.state_token = token = session.state_token
        if (remembered := self._transport.remembered.recall(session.execution)) != token:
            context.remembered_token = remembered
        if self._scope:
            context.scope.extend(self._scope)
        if self._node:
            context.node = self._node
        return fill_options(context, **options) if options else None, remembered
