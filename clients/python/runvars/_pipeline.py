"""The Pipeline stream and its threads: one reads replies and reconnects, and gRPC's own writes frames."""

import functools
import os
import threading
import time
from collections.abc import Callable, Iterator

from runvars._backoff import backoff
from runvars._connection import PIPELINE_METHOD, Connection, StreamBroken
from runvars._ledger import Ledger
from runvars._pending import Pending
from runvars._tokens import RememberedTokens
from runvars.errors import ClientClosedError, InternalError
from runvars.v1.pipeline_pb2 import PipelineResponse

_LONGEST_HOLD = 0.001  # Seconds.


class _Attempt:
    """The state of one stream, which the reader shares with that stream's writer."""

    def __init__(self) -> None:
        self.accepted = False
        self.answered = False
        self.over = False
        self.writer_asleep = False
        self.writer_holds_back = False
        self._wakeup = threading.Lock()  # Unlike a queue, it is of gevent's kind exactly when threads are.

    def wake_writer(self) -> None:
        """End the writer's sleep, or its next one. It never blocks."""
        try:  # noqa: SIM105 (`suppress` is slow for something done on each lone call)
            self._wakeup.release()
        except RuntimeError:
            pass

    def sleep_until(self, due: float | None) -> None:
        """Wait for `wake_writer`, or for this monotonic time."""
        self._wakeup.acquire(timeout=-1 if due is None else max(due - time.monotonic(), 0))


class Pipeline:
    """Carries calls from any thread. The stream's threads call `wake` with calls that have their outcome."""

    def __init__(
        self, connection: Connection, remembered: RememberedTokens, wake: Callable[[list[Pending]], None]
    ) -> None:
        self._connection = connection
        self._wake = wake
        self._pid = os.getpid()
        self._lock = threading.Lock()  # Never held across a wait, so it also serves if gevent patches threads later.
        self._remembered = remembered
        self._ledger = Ledger(remembered)
        self._attempt = _Attempt()
        self._reader_ended: threading.Event | None = None  # None while there is no reader.
        self._last_failure = "no answer yet"
        self._woken: set[Pending] = set()  # Answered calls whose callers have yet to `leave`.
        self._closing = False
        self._drained = threading.Event()

    def submit(self, pending: Pending) -> None:
        """Send a call as soon as the stream can take it. Its caller must `leave` by its deadline."""
        with self._lock:
            if self._closing:
                raise ClientClosedError
            self._ledger.add(pending)
            if self._attempt.writer_asleep:
                self._rouse_writer()
            if self._reader_ended is not None:
                return
        threading.Thread(target=self._read, name="runvars-pipeline", daemon=True).start()

    def leave(self, pending: Pending) -> None:
        """Note that a caller waits no longer. A call with no outcome gets one now, and the sidecar is told."""
        if pending.outcome is None:
            with self._lock:
                unreachable = None if self._attempt.accepted else self._connection.unreachable(self._last_failure)
                self._ledger.abandon(pending, unreachable)
                self._after_progress()
        self._woken.discard(pending)
        if not self._woken and self._attempt.writer_holds_back:
            self._attempt.wake_writer()

    def remember(self, execution: str, token: str) -> None:
        """Remember a new run's token in place of whatever its id had."""
        with self._lock:
            self._remembered.forget(execution)
            self._remembered.offer(execution, token, "")

    def release(self) -> None:
        """Let the stream and its threads end. It takes no lock, so the garbage collector may call it anywhere."""
        self._closing = True
        self._attempt.wake_writer()

    def close(self) -> None:
        """Refuse new calls, wait for those in flight, and end every stream of the connection."""
        with self._lock:
            self._closing = True
            last = max((pending.deadline for pending in self._ledger.unanswered.values()), default=0.0)
            reader_ended = self._reader_ended
        if last:
            self._drained.wait(last - time.monotonic() + 1)
        self._connection.close()
        self._drained.set()  # It also cuts short the reader's backoff.
        if reader_ended:
            reader_ended.wait()

    def _rouse_writer(self) -> None:
        self._attempt.writer_asleep = False
        self._attempt.wake_writer()

    def _after_progress(self) -> None:
        if self._attempt.writer_asleep and self._ledger.has_unsent():
            self._rouse_writer()
        self._note_drained()

    def _note_drained(self) -> None:
        if self._closing and not self._ledger.unanswered:
            self._drained.set()

    def _frames(self, attempt: _Attempt) -> Iterator[bytes]:
        """gRPC asks for the next frame once it has written the last, so what queued meanwhile goes together."""
        ledger = self._ledger
        while True:
            if self._woken:
                self._hold_back(attempt)
            frame = due = finished = None
            with self._lock:
                if attempt.over or (self._closing and not ledger.unanswered):
                    return
                if attempt.accepted:
                    frame, due = ledger.next_frame(time.monotonic()), ledger.next_resend()
                    attempt.writer_asleep = frame is None
                    if finished := ledger.take_finished():  # It was too late to send them.
                        self._note_drained()
            if finished:
                self._wake(finished)
            if frame is not None:
                yield frame
            elif not finished:
                attempt.sleep_until(due)

    def _hold_back(self, attempt: _Attempt) -> None:
        """Let the callers that have just been woken run, so that their next calls share a frame.

        The first of them would otherwise get a frame to itself, which costs as much as several calls do. A lone
        caller has left before it calls again, so it is never held. One that does not run is waited for only once.
        """
        attempt.writer_holds_back = True
        if self._woken:
            attempt.sleep_until(time.monotonic() + _LONGEST_HOLD)
        attempt.writer_holds_back = False
        self._woken.clear()

    def _read(self) -> None:
        """A reader announces itself, since Ctrl-C may stop its caller before it has started. Only the first stays."""
        with self._lock:
            if self._reader_ended is not None:
                return
            ended = self._reader_ended = threading.Event()
        try:
            self._stay_connected()
        finally:
            ended.set()

    def _stay_connected(self) -> None:
        """Open one stream after another, for as long as a call is unanswered when one ends."""
        failures = 0
        while os.getpid() == self._pid:  # A greenlet outlives a fork, and must not send the parent's calls.
            attempt = self._attempt = _Attempt()
            fatal = self._read_stream(attempt)
            failures = 1 if attempt.answered else failures + 1
            with self._lock:
                attempt.accepted, attempt.over = False, True
                self._rouse_writer()
                self._ledger.stream_broke()
                if fatal:
                    self._ledger.fail_all(fatal)
                finished = self._ledger.take_finished()
                self._after_progress()
                if idle := not self._ledger.unanswered:
                    self._reader_ended = None
            self._wake(finished)
            if idle:
                return
            self._drained.wait(backoff(failures))

    def _read_stream(self, attempt: _Attempt) -> Callable[[], Exception] | None:
        """Run one stream to its end. If another would fare no better, returns what makes the callers' errors."""
        stream = None
        try:
            stream = self._connection.open(PIPELINE_METHOD, self._frames(attempt))
            while (frame := stream.receive()) is not None:
                replies = PipelineResponse.FromString(frame).replies
                with self._lock:
                    if attempt.accepted:
                        attempt.answered = True
                    else:
                        attempt.accepted = True
                        self._rouse_writer()
                    self._ledger.answer(replies, time.monotonic())
                    finished = self._ledger.take_finished()
                    self._woken.update(finished)
                    self._after_progress()
                self._wake(finished)
            raise StreamBroken.ended_early()
        except StreamBroken as broken:
            self._last_failure = broken.details
            if broken.lasting_reason:
                return functools.partial(self._connection.error_of, broken)
        except ClientClosedError:
            return ClientClosedError
        except Exception as error:  # If this thread died, every later call would wait in vain.
            if stream:
                stream.cancel()
            return functools.partial(InternalError, f"The stream to the sidecar failed: {error!r}.")
        return None
