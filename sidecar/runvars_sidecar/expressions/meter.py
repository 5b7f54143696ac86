"""Counts an evaluation's work, so that only a little of it is ever done in the sidecar's own process."""

import math

LITTLE = 8192
"""Work that takes a few milliseconds at worst. A unit is a byte of a value that Python code goes through."""

NATIVE = 1 / 32
"""What a byte costs that is only copied or scanned."""


class NeedsChild(Exception):
    """The work can't be done in the sidecar's own process. Nothing is lost by starting it again in a child."""


class Meter:
    """Work is paid for before it is done. A child's meter has no end, since the kernel enforces its limits."""

    __slots__ = ("is_endless", "left")

    def __init__(self, left: float = LITTLE) -> None:
        self.left = left
        self.is_endless = left == math.inf

    def spend(self, work: float) -> None:
        if not self.is_endless:
            self.left -= work
            if self.left < 0:
                raise NeedsChild
