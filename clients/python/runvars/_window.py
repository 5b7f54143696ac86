"""Shares the room on a stream among executions, by "The window" in pipeline.proto."""

from collections import OrderedDict
from typing import Any, Generic, TypeVar

from runvars._pending import Pending

WINDOW_BYTES = 8 << 20
RESERVE_BYTES = 8 << 20
CALL_COST = 8 << 10
SMALL_CALL = 16 << 10


class Share:
    """What the window knows of one execution."""

    __slots__ = ("held", "line")

    held: int  # The cost of its calls on the stream.
    line: OrderedDict[Any, None] | None  # Where it waits for its turn.


S = TypeVar("S", bound=Share)


class Window(Generic[S]):
    """Counts what is on one stream, and says whose call goes next."""

    def __init__(self) -> None:
        self._free = WINDOW_BYTES
        self._free_in_reserve = RESERVE_BYTES
        self._quiet: OrderedDict[S, None] = OrderedDict()  # Those with nothing on the stream and a small call to send.
        self._others: OrderedDict[S, None] = OrderedDict()
        self._last_was_quiet = False
        self._others_go_first = False

    def has_line(self) -> bool:
        """Whether any execution waits for its turn."""
        return bool(self._quiet or self._others)

    def line_up(self, share: S, size: int) -> None:
        """Have an execution wait with a call of this size. It keeps its place if it is in the right line."""
        line = self._quiet if not share.held and size <= SMALL_CALL else self._others
        if share.line is not line:
            self.leave_line(share)
            line[share] = None
            share.line = line

    def leave_line(self, share: S) -> None:
        """Take an execution out of the line that it is in, if any."""
        if share.line is not None:
            del share.line[share]
            share.line = None

    def next_turn(self) -> S | None:
        """The execution whose call goes next, which `admit` will not refuse."""
        other = self._first_with_room()
        if not self._quiet or (other and self._others_go_first):
            return other
        if self._free_in_reserve > 0 or (self._free > 0 and not other):
            return next(iter(self._quiet))
        return other

    def _first_with_room(self) -> S | None:
        while self._others and self._free > 0:
            if (share := next(iter(self._others))).held < self._free:
                return share
            self.leave_line(share)  # It has its share, and lines up again when one of its calls is answered.
        return None

    def end_turn(self, share: S) -> None:
        """Note that the execution from `next_turn` sends its call."""
        self._last_was_quiet = share.line is self._quiet
        self._others_go_first = False
        self.leave_line(share)

    def frame_is_full(self) -> None:
        """Note that the next call did not fit. Small calls must not keep a large one out of every frame."""
        self._others_go_first = self._last_was_quiet

    def admit(self, share: S, pending: Pending) -> bool:
        """Count a call as on the stream, if there is room for it."""
        cost = pending.size + CALL_COST
        if not share.held and pending.size <= SMALL_CALL and self._free_in_reserve > 0:
            self._free_in_reserve -= cost
            pending.in_reserve = True
        elif share.held < self._free:
            self._free -= cost
            pending.in_reserve = False
        else:
            return False
        share.held += cost
        return True

    def release(self, share: S, pending: Pending) -> None:
        """Give back the room of a call that has left the stream."""
        cost = pending.size + CALL_COST
        share.held -= cost
        if pending.in_reserve:
            self._free_in_reserve += cost
        else:
            self._free += cost
