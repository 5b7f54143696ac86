"""The long-lived streams: their number, their token, and ending them at shutdown."""

import asyncio
from collections.abc import Coroutine
from typing import Any

from runvars_sidecar.model.errors import Refusal
from runvars_sidecar.service.dispatcher import overloaded, stopping
from runvars_sidecar.service.doors import status
from runvars_sidecar.service.doors.access import Tokens

_RECHECK_TOKEN_EVERY = 10.0
_LAST_REPLIES = 0.05


class Streams:
    """Runs each stream's work until it ends, its token is withdrawn, or the sidecar stops."""

    def __init__(self, most: int, tokens: Tokens | None) -> None:
        self.count = 0
        self._most = most
        self._tokens = tokens
        self._stopped: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    async def serve(self, context: status.Context, work: Coroutine[Any, Any, None]) -> None:
        authorization = status.headers(context).get("authorization", "")
        task: asyncio.Task[None] | None = None
        self.count += 1
        try:
            if self.count > self._most:
                raise overloaded("open streams (RUNVARS_MAX_STREAMS)")
            while not (task and task.done()):
                if self._tokens:
                    self._tokens.check(authorization)
                if self._stopped.done():
                    raise stopping()
                task = task or asyncio.create_task(work)
                timeout = _RECHECK_TOKEN_EVERY if self._tokens else None
                await asyncio.wait([task, self._stopped], timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
            task.result()
        except Refusal as refusal:
            status.set_refusal(context, refusal)
        finally:
            self.count -= 1
            if task:
                task.cancel()
            else:
                work.close()

    async def stop(self) -> None:
        """End every stream as unavailable, so that clients resume elsewhere or later."""
        if self.count:
            await asyncio.sleep(_LAST_REPLIES)
        self._stopped.set_result(None)
