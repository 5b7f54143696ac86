"""Random UUIDs for a jq program, which cannot make them itself. uuid.jq tells how it takes them from a list."""

import json
from typing import NamedTuple

from runvars_sidecar.expressions.inputs import new_uuid

_LONG_LIST = 16384


class UuidSupply(NamedTuple):
    """How many UUIDs a run is given, and how many counts of jq's label counter belong to each."""

    length: int
    stride: int = 1

    @classmethod
    def for_rows(cls, rows: int, uses: int) -> "UuidSupply":
        """Enough for a program without loops. Each row after the first also costs the count of its own label."""
        return cls(max(min(rows * (uses + 1) - 1, _LONG_LIST), 1))

    def json(self) -> str:
        """The stride and a list of new version 4 UUIDs, as two elements of a JSON array."""
        return f"{self.stride},{json.dumps([new_uuid() for _ in range(self.length)])}"

    def after_running_out(self, start: int, end: int, finished_a_row: bool) -> "UuidSupply":
        """The supply for the next try, given the counter before and after a run that this one was too short for.

        A list that is already long grows only if one row used it up. Labels that took no UUID widen the stride instead.
        """
        # Three counts are not the program's: the two readings, and the label in rows.jq.
        counts = (end - start - 3) % 2**32
        used_up = counts < (self.length + 1) * self.stride
        if self.length < _LONG_LIST:
            length = min(max(32 * self.length, 4 * counts), _LONG_LIST)
        elif used_up:
            return self if finished_a_row else UuidSupply(2 * self.length, 2 * self.stride)
        else:
            length = self.length
        return UuidSupply(length, -(-4 * counts // length))
