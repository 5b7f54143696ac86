"""The child processes, and who gets one.

There are at most four, and an execution uses one at a time. Every job starts in one of two quick places. A job that
outstays it moves to one of two slow places, and if they are taken it is stopped and waits for one. So slow jobs wait
for each other, and quick ones do not wait for them.
"""

import asyncio
import contextlib
import dataclasses
import json
import logging
import os
import signal
import socket
import subprocess
import sys
import weakref
from collections.abc import AsyncIterator, Callable, Hashable

import msgspec

from runvars_sidecar.expressions import messages
from runvars_sidecar.expressions.messages import Answer, Job
from runvars_sidecar.model.errors import Reason, Refusal, passing
from runvars_sidecar.model.limits import MIB, Limits

log = logging.getLogger(__name__)

_PLACES = 2
_QUICK_SECONDS = 0.25
_MOST_KNOWN_SLOW = 1024
_PATIENCE_SECONDS = 120
"""Added to a job's processor time for the wait on a child, which has a low priority and may get little of it."""

_MAIN = "import sys; sys.path[:] = sys.argv[3:]; from runvars_sidecar.expressions.child.main import main; main()"
_OUT_OF_MEMORY = (messages.OUT_OF_MEMORY, -signal.SIGABRT, -signal.SIGSEGV, -signal.SIGKILL)
_decode = msgspec.msgpack.Decoder(Answer).decode

Receiver = Callable[[int, Answer], None]
"""Takes each answer with its index. A job that was stopped starts again from 0."""


class _Child:
    """One process. It talks over a socket, and dies with the sidecar."""

    def __init__(self, limits: Limits) -> None:
        self._socket, theirs = socket.socketpair()
        lifeline, self._lifeline = os.pipe()
        arguments = [json.dumps(dataclasses.asdict(limits)), str(lifeline), *sys.path]
        try:
            # asyncio's subprocesses would fork() beside gRPC's threads. A group of its own spares it a terminal's ^C.
            self.process = subprocess.Popen(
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
            raise
        finally:
            theirs.close()
            os.close(lifeline)
        self.retirement: asyncio.TimerHandle | None = None
        self.fit = False
        """Whether it has answered everything and can take another job."""
        self._writer: asyncio.StreamWriter | None = None
        self._unread = bytearray()
        self._answered = 0

    async def connect(self) -> None:
        """Wait until it has started."""
        self._reader, self._writer = await asyncio.open_unix_connection(sock=self._socket)
        await self.answers(lambda index, answer: None)

    def ask(self, job: Job) -> None:
        assert self._writer
        self.fit, self._answered = False, 0
        self._writer.write(messages.framed(job))

    async def answers(self, receive: Receiver) -> None:
        """Pass on the job's answers until it is done. After a cancellation this can be called again."""
        unread, header = self._unread, messages.LENGTH.size
        while chunk := await self._reader.read(MIB):
            unread += chunk
            while len(unread) >= header and len(unread) >= (end := header + messages.LENGTH.unpack_from(unread)[0]):
                answer = _decode(unread[header:end])
                del unread[:end]
                if isinstance(answer, bool):
                    self.fit = answer
                    return
                receive(self._answered, answer)
                self._answered += 1
        raise ConnectionResetError

    def kill(self) -> None:
        self.process.kill()
        os.close(self._lifeline)
        if self._writer:
            self._writer.transport.abort()
        else:
            self._socket.close()


class Pool:
    """Starts children when they are needed and retires them when they are idle."""

    def __init__(self, limits: Limits, idle_seconds: float = 60) -> None:
        self._limits = limits
        self._idle_seconds = idle_seconds
        self._patience = limits.max_evaluation_seconds * messages.EVALUATIONS_PER_JOB + _PATIENCE_SECONDS
        self._quick = asyncio.Semaphore(_PLACES)
        self._slow = asyncio.Semaphore(_PLACES)
        self._turns: weakref.WeakValueDictionary[str, asyncio.Lock] = weakref.WeakValueDictionary()
        self._known_slow: set[int] = set()
        self._children: set[_Child] = set()
        self._idle: list[_Child] = []
        self._exits: set[asyncio.Future[int]] = set()

    async def run(self, execution: str, code: Hashable, job: Job, receive: Receiver) -> None:
        """Do the job, or raise LIMIT_EXCEEDED. Jobs with the same `code` are expected to take about as long."""
        async with self._turns.setdefault(execution, asyncio.Lock()):
            if await self._try_quickly(hash(code), job, receive):
                return
            async with self._slow, self._child() as child:
                child.ask(job)
                if await _done_quickly(child, receive):
                    self._known_slow.discard(hash(code))
                else:
                    await self._finish(child, receive)

    async def close(self) -> None:
        """End every child."""
        for child in list(self._children):
            self._end(child)
        await asyncio.gather(*self._exits)

    async def _try_quickly(self, code: int, job: Job, receive: Receiver) -> bool:
        """Do the job, unless it proves slow while no slow place is free."""
        place = self._quick
        await place.acquire()
        try:
            # A broken workflow sends the same code from many executions, and one trial of it is enough.
            if code in self._known_slow:
                return False
            async with self._child() as child:
                child.ask(job)
                if await _done_quickly(child, receive):
                    return True
                if self._slow.locked():
                    if len(self._known_slow) >= _MOST_KNOWN_SLOW:
                        self._known_slow.pop()
                    self._known_slow.add(code)
                    return False
                await self._slow.acquire()
                place.release()
                place = self._slow
                await self._finish(child, receive)
                return True
        finally:
            place.release()

    async def _finish(self, child: _Child, receive: Receiver) -> None:
        async with asyncio.timeout(self._patience):
            await child.answers(receive)

    @contextlib.asynccontextmanager
    async def _child(self) -> AsyncIterator[_Child]:
        """Lend a child, and turn its death into the refusal that explains it."""
        child = self._take_idle() or await self._start()
        try:
            yield child
        except TimeoutError:
            cause = "the sidecar has too little processor time to finish an evaluation"
            raise passing(Reason.OVERLOADED, cause) from None
        except ConnectionError:
            status = await asyncio.to_thread(child.process.wait)
            if status == -signal.SIGPROF:
                raise self._limits.exceeded("max_evaluation_seconds", "The time for this evaluation") from None
            if status in _OUT_OF_MEMORY:
                raise self._limits.exceeded("max_evaluation_bytes", "The memory for this evaluation") from None
            raise _broken(f"ended with status {status}") from None
        finally:
            if child.fit and child in self._children:
                child.retirement = asyncio.get_running_loop().call_later(self._idle_seconds, self._end, child)
                self._idle.append(child)
            else:
                self._end(child)

    def _take_idle(self) -> _Child | None:
        """The one used last, so that the others can retire."""
        while self._idle:
            child = self._idle.pop()
            assert child.retirement
            child.retirement.cancel()
            if child.process.poll() is None:
                return child
            self._end(child)
        return None

    async def _start(self) -> _Child:
        child = _Child(self._limits)
        self._children.add(child)
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                await child.connect()
        except OSError:
            raise _broken("did not start; check that its Python can import jq and minijinja") from None
        finally:
            if not child.fit:
                self._end(child)
        return child

    def _end(self, child: _Child) -> None:
        if child not in self._children:
            return
        self._children.remove(child)
        if child in self._idle:
            self._idle.remove(child)
        child.kill()
        exited = asyncio.get_running_loop().run_in_executor(None, child.process.wait)
        self._exits.add(exited)
        exited.add_done_callback(self._exits.discard)


def _broken(what: str) -> Refusal:
    log.error("an evaluating process %s", what)
    return Refusal(Reason.INTERNAL, f"The sidecar's evaluating process {what}. Nothing was applied.")


async def _done_quickly(child: _Child, receive: Receiver) -> bool:
    try:
        async with asyncio.timeout(_QUICK_SECONDS):
            await child.answers(receive)
    except TimeoutError:
        return False
    return True
