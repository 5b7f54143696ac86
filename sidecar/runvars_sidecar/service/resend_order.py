"""Keeps a stream's calls on one execution in order when some of them are refused and sent again."""

import bisect
from collections.abc import Iterable

from runvars_sidecar.model.errors import Reason, Refusal, passing
from runvars_sidecar.service.call import Call


class ResendOrder:
    """Knows which refused calls the client has yet to send again. No later call of that execution may overtake them.

    `count` is how many there are.
    """

    def __init__(self) -> None:
        self.count = 0
        self._awaited: dict[str, list[int]] = {}
        self._first_refusals: dict[str, Refusal] = {}

    def check_turn(self, call: Call) -> None:
        """Refuse a call that would overtake an earlier one."""
        awaited = self._awaited.get(call.execution)
        if awaited is None:
            return
        # The client has given up on those below its lowest unanswered call.
        settled = bisect.bisect_left(awaited, call.lowest_unanswered)
        settled += awaited[settled : settled + 1] == [call.sequence]
        del awaited[:settled]
        self.count -= settled
        if not awaited:
            del self._awaited[call.execution], self._first_refusals[call.execution]
        elif awaited[0] < call.sequence:
            raise self._out_of_turn(call.execution)

    def refused(self, call: Call, refusal: Refusal, taken: Iterable[Call]) -> None:
        """Note a refusal that asks for a resend, and withdraw the later calls among those `taken`, newest first."""
        if not call.execution or call.withdrawn:
            return
        self._first_refusals.setdefault(call.execution, refusal)
        self._await(call)
        for other in taken:
            if other is call:
                break
            if other.execution == call.execution and not other.withdrawn:
                other.withdraw(self._out_of_turn(call.execution))
                self._await(other)

    def _await(self, call: Call) -> None:
        awaited = self._awaited.setdefault(call.execution, [])
        place = bisect.bisect_left(awaited, call.sequence)
        if awaited[place : place + 1] != [call.sequence]:
            awaited.insert(place, call.sequence)
            self.count += 1

    def _out_of_turn(self, execution: str) -> Refusal:
        """A call that only has to wait is told what is in the way of the one before it."""
        first = self._first_refusals[execution]
        reason = Reason.OVERLOADED if first.reason is Reason.OVERLOADED else Reason.STORE_UNAVAILABLE
        return passing(reason, first.metadata["cause"])
