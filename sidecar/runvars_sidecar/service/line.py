"""Keeps an execution's calls in order while some of them can't simply go to the store.

A call that is being prepared holds the line, and later calls wait. A write that was computed from what it read does
not hold it: later calls follow it to the store, in the same batch. If what it read has changed, the script stops
there, and that write and every call behind it are called back and started again.
"""

import asyncio
import itertools
from collections import deque
from collections.abc import Callable, Iterator

from runvars_sidecar.model.errors import Reason, Refusal
from runvars_sidecar.service.call import Call
from runvars_sidecar.service.turns import Turns
from runvars_sidecar.store.reads.seen import Seen
from runvars_sidecar.store.refusals import Conflict

_CALLED_BACK = -1.0
"""A deadline that makes the store hand a command back unsent. A caller who gives up sets it to 0 instead."""

_WIDEST_WINDOW = 1024


class Line:
    """It lasts, with what it has `seen`, while a call holds it or waits in it, or a guarded write is unanswered."""

    def __init__(
        self, first: Call, start: Callable[[Call], None], on_end: Callable[[str], object], turns: Turns
    ) -> None:
        self.holder: Call | None = None
        self.seen = Seen()
        self._execution, self._start, self._on_end = first.execution, start, on_end
        self._turns = turns
        self._waiting: deque[Call] = deque()
        self._started = {first: None}
        self._guarded: set[Call] = set()
        self._window = _WIDEST_WINDOW
        """How many calls may be started at once behind a guarded write. It bounds the work that a conflict wastes."""
        self._deadlines: dict[Call, float] = {}
        """Those of the calls that have been called back, in order."""
        self._awaited: set[Call] = set()
        self._foreseen = 0
        self._is_advancing = self._has_ended = False
        first.line = self

    def add(self, call: Call) -> None:
        self._waiting.append(call)
        if self.holder is None:
            self._advance()

    @property
    def waiting_count(self) -> int:
        return len(self._waiting)

    def guard(self, call: Call) -> None:
        """Note that the call has queued a write that may meet a conflict."""
        self._guarded.add(call)

    def release(self, call: Call) -> None:
        if self.holder is call:
            self.holder = None
            self._advance()

    def ahead(self) -> Iterator[Call]:
        """The waiting calls that have not been given by this method yet, as far as they are taken."""
        for call in itertools.islice(self._waiting, self._foreseen, self._window):
            self._foreseen += 1
            yield call

    def closed(self, call: Call) -> None:
        """Note that a call has its answer."""
        if call in self._guarded and self._window < _WIDEST_WINDOW:
            self._window += 1
        self._deadlines.pop(call, None)
        self._let_go(call)

    def takes_back(self, call: Call, refusal: Refusal) -> bool:
        """Whether the refusal only means that the call is to start again."""
        if isinstance(refusal, Conflict):
            call.conflicts += 1
            again = list(itertools.dropwhile(lambda each: each is not call, self._started))
            self._window, self._awaited = max(len(again) // 2, 1), set(again)
            for each in again:
                self._deadlines[each], each.deadline = each.deadline, _CALLED_BACK
        elif call.deadline != _CALLED_BACK or refusal.reason is not Reason.DEADLINE_EXCEEDED:
            return False
        self._let_go(call)
        return True

    def _let_go(self, call: Call) -> None:
        self._started.pop(call, None)
        self._guarded.discard(call)
        if self.holder is call:
            self.holder = None
        if call in self._awaited:
            if len(self._awaited) == 1:
                asyncio.get_running_loop().call_soon(self._start_again)
            else:
                self._awaited.remove(call)
        else:
            self._advance()

    def _start_again(self) -> None:
        for call, deadline in reversed(self._deadlines.items()):
            if call.deadline == _CALLED_BACK:
                call.deadline = deadline
            self._waiting.appendleft(call)
        self._deadlines, self._awaited, self.seen, self._foreseen = {}, set(), Seen(), 0
        self._advance()

    def _advance(self) -> None:
        if self._is_advancing or self._has_ended or self._awaited:
            return
        self._is_advancing = True
        waiting, started = self._waiting, self._started
        while waiting and self.holder is None and (len(started) < self._window or not self._guarded):
            call = waiting.popleft()
            call.line, started[call] = self, None
            self._foreseen -= self._foreseen > 0
            self._start(call)
            if waiting and self.holder is None and not self._turns.has_time():
                self._turns.later(self._execution, [self._go_on])
                return
        self._is_advancing = False
        if not (waiting or self.holder or self._guarded):
            self._has_ended = True
            self._on_end(self._execution)

    def _go_on(self) -> None:
        self._is_advancing = False
        self._advance()
