"""The ASGI app: lets a request in, and finds its route."""

from typing import Any

from runvars_sidecar.model.errors import Reason, Refusal
from runvars_sidecar.service.budget import Account
from runvars_sidecar.service.dispatcher import Dispatcher
from runvars_sidecar.service.doors.access import Tokens
from runvars_sidecar.service.doors.http import connect, events, guard, variables
from runvars_sidecar.service.doors.http.calls import Calls
from runvars_sidecar.service.doors.http.exchange import Exchange
from runvars_sidecar.service.doors.http.problems import Problem, problem_of
from runvars_sidecar.service.doors.streaming import StreamingDoor
from runvars_sidecar.service.handlers.rpcs import RPC_BY_NAME, SERVICE

_NAMES = {f"/{SERVICE.full_name}/{name}".encode(): name for name in SERVICE.methods_by_name}
_NO_ROUTE = (
    f"There is no such path. Use /v1/executions/ID/variables/NAME or /{SERVICE.full_name}/RPC, "
    "and write a slash in an id or a name as %2F."
)


class HttpDoor:
    def __init__(self, dispatcher: Dispatcher, streaming: StreamingDoor, tokens: Tokens) -> None:
        self._calls, self._limits = Calls(dispatcher), dispatcher.runtime.limits
        self._streaming, self._tokens = streaming, tokens
        self._uploads = Account(2 * max(self._limits.max_pending_bytes, 2 * self._limits.max_request_bytes))

    async def serve(self, scope: Any, _receive: Any, _send: Any) -> None:
        exchange, path = Exchange(scope, self._limits, self._uploads), scope["raw_path"]
        try:
            exchange.identity = guard.identity_of(exchange, self._tokens)
            if variable := variables.PATH.fullmatch(path):
                await variables.serve(exchange, self._calls, variable)
            elif (name := _NAMES.get(path)) is None:
                raise Problem(404, "unimplemented", Reason.INVALID_REQUEST.value, _NO_ROUTE)
            elif rpc := RPC_BY_NAME.get(name):
                await connect.serve(exchange, self._calls, rpc)
            else:
                await events.serve(exchange, self._streaming, name)
        except Refusal as refusal:
            await exchange.refuse(problem_of(refusal))
        except Problem as problem:
            await exchange.refuse(problem)
