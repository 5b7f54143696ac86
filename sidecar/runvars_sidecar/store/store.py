"""The way into Redis: commands go in by execution, and outcomes come out in the same order."""

import asyncio
import functools
import itertools
import logging
import math
import secrets
from typing import Any, Protocol

from redis.crc import key_slot

from runvars_sidecar.model.errors import Reason, Refusal
from runvars_sidecar.store import keys, layout
from runvars_sidecar.store.commands import Command, Outcome, Split, Write, changes_state, split_where_grown
from runvars_sidecar.store.lane import Answers, Lane, Ticket, Waiter
from runvars_sidecar.store.link import describe
from runvars_sidecar.store.options import StoreOptions
from runvars_sidecar.store.primaries import Primaries
from runvars_sidecar.store.refusals import refusal_of
from runvars_sidecar.store.wakeups import Wakeups

log = logging.getLogger(__name__)

_MORE, _LEASED = 1, 2
_LEASE_POLL = 0.002
_LONGEST_BACKOFF = 0.25
_LOOK_AT_LANES_EVERY = 0.02


class Patience(Protocol):
    """How long a caller waits."""

    @property
    def deadline(self) -> float: ...


class _Awaited:
    def __init__(self, patience: Patience) -> None:
        self._patience = patience
        self.future: asyncio.Future[tuple[Outcome, str]] = asyncio.get_running_loop().create_future()

    @property
    def deadline(self) -> float:
        return 0 if self.future.cancelled() else self._patience.deadline

    def resolve(self, outcome: Outcome, token: str) -> None:
        if not self.future.cancelled():
            self.future.set_result((outcome, token))

    def reject(self, refusal: Refusal) -> None:
        if not self.future.cancelled():
            self.future.set_exception(refusal)


class _Nobody:
    deadline = math.inf

    def resolve(self, outcome: Outcome, token: str) -> None: ...

    def reject(self, refusal: Refusal) -> None: ...


class Store:
    """Connects in the background from the moment it is made."""

    def __init__(self, options: StoreOptions) -> None:
        self.options = options
        self.client = secrets.token_hex(10)
        self.primaries = Primaries(options, self)
        self.wakeups = Wakeups(options, self.primaries)
        self._loop = asyncio.get_running_loop()
        self._lanes: dict[str, Lane] = {}
        self._sequences = itertools.count(1)
        self._placed = functools.lru_cache(maxsize=4096)(self._place)
        self._lane_timer: asyncio.TimerHandle | None = None

    def _place(self, execution: str, tag: str = "") -> tuple[str, list[bytes], int]:
        tag = tag or keys.tag_of(execution)
        return tag, keys.redis_keys(self.options.namespace, tag), key_slot(tag.encode())

    def submit(self, execution: str, command: Command, waiter: Waiter, weight: int = 0, *, tag: str = "") -> None:
        """Queue a command behind the execution's earlier ones. An observer may give the `tag` in place of the id."""
        if type(command) is Write:
            if not command.client:
                command.client, command.sequence = self.client, next(self._sequences)
            if len(command.mutations) > 1:
                command.mutations = split_where_grown(command.mutations)
        place = self._place("", tag) if tag else self._placed(execution)
        lane = self._lanes.get(place[0])
        if lane is None:
            lane = self._lanes[place[0]] = Lane(execution, *place)
            lane.waiting.append(Ticket(command, waiter, weight))
            self._lane_timer = self._lane_timer or self._loop.call_later(_LOOK_AT_LANES_EVERY, self._look_at_lanes)
            self.carry_on(lane)
        else:
            lane.execution = execution or lane.execution
            lane.waiting.append(Ticket(command, waiter, weight))

    def run(
        self, execution: str, command: Command, patience: Patience, weight: int = 0, *, tag: str = ""
    ) -> asyncio.Future[tuple[Outcome, str]]:
        """Queue a command now. The future gives its outcome and the state token, or raises its refusal."""
        waiter = _Awaited(patience)
        self.submit(execution, command, waiter, weight, tag=tag)
        return waiter.future

    def _look_at_lanes(self) -> None:
        """Lets calls that cannot reach Redis be told so in time, even while their link waits for an answer."""
        for lane in list(self._lanes.values()):
            link = self.primaries.link_for(lane.slot)
            if lane.waiting and (cause := lane.cause or (link and link.stalled())):
                lane.held_up(cause, self._loop.time(), self.options.timeout)
        self._lane_timer = self._loop.call_later(_LOOK_AT_LANES_EVERY, self._look_at_lanes) if self._lanes else None

    def carry_on(self, lane: Lane) -> None:
        """Send the lane's next batch, or forget the lane if it has none."""
        if not (lane.waiting or lane.has_chores):
            del self._lanes[lane.tag]
        elif link := self.primaries.link_for(lane.slot):
            link.send(lane)
        else:
            problem = self.primaries.problem
            self.failed(lane, describe(problem) if problem else "no node has its slot", maybe_applied=False)

    def answered(self, lane: Lane, reply: Any) -> Answers:
        """Let the lane go on. What this returns must be handed out before its next batch's answers."""
        batch = lane.batch
        if isinstance(reply, str):
            self._faulted(lane, reply)
            return "", [], [], ""
        status, token, outcomes, to_split = reply
        lane.put_back(len(outcomes))
        if to_split:
            values = [(*variable, *layout.split(text)) for *variable, text in to_split]
            lane.waiting.appendleft(Ticket(Split(token, values), _Nobody(), 0))
        lane.has_chores = status == _MORE
        if lane.cause:
            lane.recover()
        if status == _LEASED:
            self._loop.call_later(_LEASE_POLL, self.carry_on, lane)
        else:
            self.carry_on(lane)
        return lane.execution, batch, outcomes, token

    def hand_out(self, answers: Answers) -> None:
        """Give each outcome to its waiter."""
        execution, batch, outcomes, token = answers
        for i, outcome in enumerate(outcomes):
            if outcome[0] == 0:
                batch[i].waiter.resolve(outcome, token)
            else:
                batch[i].waiter.reject(refusal_of(outcome, execution, self.options.limits))

    def _faulted(self, lane: Lane, fault: str) -> None:
        log.error("the script failed in Redis", extra={"cause": fault})
        batch, lane.batch, lane.has_chores = lane.batch, [], False
        for ticket in batch:
            reason = Reason.OUTCOME_UNKNOWN if changes_state(ticket.command) else Reason.INTERNAL
            ticket.waiter.reject(Refusal(reason, f"The script failed in Redis, perhaps part-way: {fault}"))
        self.carry_on(lane)

    def failed(self, lane: Lane, cause: str, *, maybe_applied: bool) -> None:
        """Try the lane again shortly. Retry identities make that safe."""
        lane.fail(cause, self._loop.time(), self.options.timeout, maybe_applied=maybe_applied)
        self.primaries.doubt()
        self._loop.call_later(min(0.002 * 2 ** min(lane.failures, 10), _LONGEST_BACKOFF), self.carry_on, lane)

    async def close(self) -> None:
        """Disconnect, and tell each waiter whether its command may have been applied. It may be repeated."""
        await self.wakeups.close()
        await self.primaries.close()
        for lane in list(self._lanes.values()):
            lane.fail("the sidecar is stopping", self._loop.time(), 0, maybe_applied=False)
