"""One child process, as the sidecar sees it."""

import asyncio
import dataclasses
import json
import logging
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Callable

import msgspec

from runvars_sidecar.expressions import messages
from runvars_sidecar.expressions.messages import Answer, Done
from runvars_sidecar.model.errors import Reason, Refusal
from runvars_sidecar.model.limits import Limits

log = logging.getLogger(__name__)

_MAIN = "import sys; sys.path[:] = sys.argv[3:]; from runvars_sidecar.expressions.child.main import main; main()"
_OUT_OF_MEMORY = (messages.OUT_OF_MEMORY, -signal.SIGABRT, -signal.SIGSEGV, -signal.SIGKILL)
_decode = msgspec.msgpack.Decoder(Answer | Done).decode


class Process(asyncio.Protocol):
    """It talks over a socket, and dies with the sidecar. `hear` gets each message, or None if it ends by itself."""

    def __init__(self, limits: Limits, hear: Callable[[Answer | Done | None], None]) -> None:
        self._limits, self._hear = limits, hear
        ours, theirs = socket.socketpair()
        lifeline, self._lifeline = os.pipe()
        arguments = [json.dumps(dataclasses.asdict(limits)), str(lifeline), *sys.path]
        try:
            # asyncio's subprocesses would fork() beside gRPC's threads. A group of its own spares it a terminal's ^C.
            self._process = subprocess.Popen(
                [sys.executable, "-I", "-S", "-c", _MAIN, *arguments],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[lifeline],
                env={},
                process_group=0,
            )
        except OSError:
            os.close(self._lifeline)
            ours.close()
            raise
        finally:
            theirs.close()
            os.close(lifeline)
        self._unread = bytearray()
        self._is_ended = False
        loop = asyncio.get_running_loop()
        self._connecting = loop.create_task(loop.create_unix_connection(lambda: self, sock=ours))

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._write: Callable[[bytes], None] = transport.write  # type: ignore[attr-defined]

    def send(self, data: bytes) -> None:
        """Only once it has said that it is ready."""
        self._write(data)

    def data_received(self, data: bytes) -> None:
        unread, header = self._unread, messages.LENGTH.size
        unread += data
        while len(unread) >= header and len(unread) >= (end := header + messages.LENGTH.unpack_from(unread)[0]):
            message = _decode(unread[header:end])
            del unread[:end]
            if not self._is_ended:
                self._hear(message)

    def connection_lost(self, error: Exception | None) -> None:
        if not self._is_ended:
            self._hear(None)

    def stop_hearing(self, *, kill: bool) -> None:
        self._is_ended = True
        if kill:
            self._process.kill()

    async def exit_status(self) -> int:
        """Wait until it has gone."""
        status = await asyncio.to_thread(self._process.wait)
        os.close(self._lifeline)
        transport, _ = await self._connecting
        transport.abort()
        return status

    def cause_of(self, status: int) -> Refusal:
        """The refusal for the job during which it ended by itself."""
        if status == -signal.SIGPROF:
            return self._limits.exceeded("max_evaluation_seconds", "The time for this evaluation")
        if status in _OUT_OF_MEMORY:
            return self._limits.exceeded("max_evaluation_bytes", "The memory for this evaluation")
        return broken(f"ended with status {status}")


def broken(what: str) -> Refusal:
    """The refusal for a child that fails through no fault of the caller's."""
    log.error("an evaluating process %s", what)
    return Refusal(Reason.INTERNAL, f"The sidecar's evaluating process {what}. Nothing was applied.")
