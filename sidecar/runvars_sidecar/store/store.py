"""The way into Redis: commands go in by execution, and outcomes come out in the same order."""

import asyncio
import functools
import itertools
import logging
import secrets
from collections.abc import Callable, Coroutine, Sequence
from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING, Any

from runvars_sidecar.model.errors import Reason, Refusal
from runvars_sidecar.model.operations import Mutation
from runvars_sidecar.store import sealed_fields, splitting
from runvars_sidecar.store.catalog.relay import Relay
from runvars_sidecar.store.catalog.upkeep import Upkeep
from runvars_sidecar.store.commands import Command, Load, OutcomeT, Write
from runvars_sidecar.store.commit.batches import Batches
from runvars_sidecar.store.commit.lane import Deadline, Lane, Ticket, Waiter
from runvars_sidecar.store.commit.link import Answers
from runvars_sidecar.store.commit.primaries import Primaries
from runvars_sidecar.store.commit.requests import UNREADABLE
from runvars_sidecar.store.format import codec, keys, pieces
from runvars_sidecar.store.format.keys import Location
from runvars_sidecar.store.format.sealing import CLEAR, Sealer, altered
from runvars_sidecar.store.migration.migrator import Migrator
from runvars_sidecar.store.options import StoreOptions
from runvars_sidecar.store.outcomes import BatchReply, Description, OldFormat, Refused, Status
from runvars_sidecar.store.reads.cache import ValueCache
from runvars_sidecar.store.reads.wakeups import Wakeups
from runvars_sidecar.store.redis.failures import describe
from runvars_sidecar.store.refusals import Conflict, NotMigrated, refusal_of

if TYPE_CHECKING:
    from runvars_sidecar.store.format.ciphers import Keyring

log = logging.getLogger(__name__)

_LEASE_POLL = 0.002
_LEASE_POLL_PER_BYTE = 2e-8  # Each poll sends the batch again, pieces and all.
_LINGER = 0.003
_LONGEST_BACKOFF = 0.25
_LOOK_AT_LANES_EVERY = 0.02
_SEALERS = 1024
_DONE = Status.DONE
_ABOUT_SEALING = (Status.OTHER_KEYS, Status.MISCOUNTED, Status.MET_ARRAYS, Status.MET_CLEAR_NAMES)
_NOTHING = BatchReply(_DONE, "", [])


class _Awaited:
    def __init__(self, caller: Deadline) -> None:
        self._caller = caller
        self.future: asyncio.Future[tuple[Any, str]] = asyncio.get_running_loop().create_future()

    @property
    def deadline(self) -> float:
        return 0 if self.future.cancelled() else self._caller.deadline

    def resolve(self, outcome: Any, token: str) -> None:
        if not self.future.cancelled():
            self.future.set_result((outcome, token))

    def reject(self, refusal: Refusal) -> None:
        if not self.future.cancelled():
            self.future.set_exception(refusal)


class Store:
    """Connects in the background from the moment it is made. What holds up the event loop waits for a `long_turn`."""

    def __init__(
        self,
        options: StoreOptions,
        keyring: "Keyring | None",
        long_turn: Callable[[], AbstractAsyncContextManager[None]],
    ) -> None:
        self.options, self.keyring, self.long_turn = options, keyring, long_turn
        self.sealer = functools.lru_cache(maxsize=_SEALERS)(self._new_sealer)
        """The sealer for the execution with a tag."""
        self.batches = Batches(self.sealer)
        self.client = secrets.token_hex(10)
        self.has_several_callers = False
        """Whether the last two calls came from different callers. One client's stream does its own batching."""
        self.cache = ValueCache()
        self.primaries = Primaries(options, self)
        self.wakeups = Wakeups(options, self.primaries)
        self.migrator = Migrator(self)
        self.locate = functools.lru_cache(maxsize=4096)(functools.partial(keys.location_of, options.namespace))
        self._loop = asyncio.get_running_loop()
        self._lanes: dict[str, Lane] = {}
        self._sequences = itertools.count(1)
        self._lane_timer: asyncio.TimerHandle | None = None
        self._preparations: set[asyncio.Task[None]] = set()
        self.relay = Relay(self)
        self.upkeep = Upkeep(self)

    def _new_sealer(self, tag: str) -> Sealer:
        if self.keyring is None:
            return CLEAR
        cipher, scope = self.keyring.cipher(f"{self.options.namespace}:{tag}"), tag + "".join(self.keyring.keys)
        return Sealer(
            cipher, scope, lambda: not self.options.require_encryption and self.batches.began_in_the_clear(tag)
        )

    def use_keys(self, keyring: "Keyring") -> None:
        if self.keyring is None or list(keyring.keys) != list(self.keyring.keys):
            log.info("the encryption keys have changed", extra={"key_ids": " ".join(keyring.keys)})
            self.keyring = keyring
            self.sealer.cache_clear()

    def opened(self, described: Description) -> Description:
        return sealed_fields.opened_description(described, self.sealer(keys.tag_of(described.id)))

    def labels_of(self, execution: str, stored: str) -> dict[str, str]:
        return sealed_fields.opened_labels(sealed_fields.labels_in(stored), self.sealer(keys.tag_of(execution)))

    def encode(
        self, location: Location, command: Write, mutations: Sequence[Mutation], memo: Sequence[bytes] = ()
    ) -> pieces.Uploads:
        """Put the mutations, and the memo of an evaluated write, into the command, and seal it. Returns its pieces.

        What was evaluated is often much like a value that is stored already, so only that is worth cutting up.
        """
        sealer = self.sealer(location.tag)
        encoder = codec.Encoder(pieces.shared if command.evaluation else pieces.whole, sealer)
        if len(mutations) == 1:
            command.mutations = [encoder.mutation(mutations[0])]
            command.adds = mutations[0].operation.creates
        else:
            command.mutations = encoder.mutations(mutations)
            command.adds = any(mutation.operation.creates for mutation in mutations)
        if encoder.large:
            self.cache.of(sealer).add_written(encoder.large)
        if command.evaluation:
            if sealer.key_id:
                encoder.of(None)
            command.evaluation.memo = tuple([encoder.value(value) for value in memo])
            command.adds |= bool(encoder.uploads)
        sealed_fields.seal_write(command, sealer)
        return encoder.uploads

    def submit(
        self,
        location: Location,
        command: Command[Any],
        waiter: Waiter,
        weight: int = 0,
        uploads: pieces.Uploads | None = None,
        more_is_coming: bool = False,
    ) -> None:
        """Queue a command behind the execution's earlier ones. If `more_is_coming`, it may wait a moment for that."""
        if type(command) is Write and not command.client:
            command.client, command.sequence = self.client, next(self._sequences)
        loads = type(command) is Load
        name = location.name + " loads" if loads else location.name
        lane = self._lanes.get(name)
        if lane is None:
            lane = self._lanes[name] = Lane(name, location, loads)
            lane.waiting.append(Ticket(command, waiter, weight, uploads))
            lane.lingers = more_is_coming
            self._lane_timer = self._lane_timer or self._loop.call_later(_LOOK_AT_LANES_EVERY, self._look_at_lanes)
            self.carry_on(lane)
        else:
            if location.execution:
                lane.location = location  # An observer that came first may not have known the id.
            lane.waiting.append(Ticket(command, waiter, weight, uploads))
            lane.lingers = more_is_coming

    def run(
        self,
        location: Location,
        command: Command[OutcomeT],
        caller: Deadline,
        weight: int = 0,
        uploads: pieces.Uploads | None = None,
    ) -> asyncio.Future[tuple[OutcomeT, str]]:
        """Queue a command now. The future gives its outcome and the state token, or raises its refusal."""
        waiter = _Awaited(caller)
        self.submit(location, command, waiter, weight, uploads)
        return waiter.future

    def _look_at_lanes(self) -> None:
        """Lets calls that cannot reach Redis be told so in time, even while their link waits for an answer."""
        for lane in list(self._lanes.values()):
            link = self.primaries.link_for(lane.location.slot)
            if lane.waiting and (cause := lane.cause or (link and link.stalled())):
                lane.held_up(cause, self._loop.time(), self.options.timeout)
        self._lane_timer = self._loop.call_later(_LOOK_AT_LANES_EVERY, self._look_at_lanes) if self._lanes else None

    def carry_on(self, lane: Lane) -> None:
        """Send the lane's next batch, or forget the lane if it has none."""
        if not (lane.waiting or lane.has_deferred):
            del self._lanes[lane.name]
        elif lane.lingers:
            self._loop.call_later(_LINGER, self._stop_lingering, lane)
        elif link := self.primaries.link_for(lane.location.slot):
            link.send(lane)
        else:
            problem = self.primaries.problem
            self.failed(lane, describe(problem) if problem else "no node has its slot", maybe_applied=False)

    def _stop_lingering(self, lane: Lane) -> None:
        lane.lingers = False
        self.carry_on(lane)

    def answered(self, lane: Lane, reply: BatchReply | str) -> Answers:
        """Let the lane go on. What this returns must be handed out before its next batch's answers."""
        batch = lane.batch
        if isinstance(reply, str):
            self._faulted(lane, reply)
            return lane, [], _NOTHING
        lane.put_back(len(reply.outcomes))
        status = reply.status
        if self.keyring:
            self.batches.answered(lane, batch, reply)
        if reply.has_notices:
            self.relay.expect(lane.location.slot)
        if status is _DONE and not lane.cause:
            lane.has_deferred = False
            self.carry_on(lane)
            return lane, batch, reply
        lane.has_deferred = status is Status.MORE or status is Status.NOT_REACHED
        if lane.cause and status is not Status.OLD_FORMAT:
            lane.recover()
        if status is Status.DONE or lane.has_deferred:
            self.carry_on(lane)
        elif status is Status.LEASED:
            pause = _LEASE_POLL + _LEASE_POLL_PER_BYTE * sum([ticket.weight for ticket in batch])
            self._loop.call_later(pause, self.carry_on, lane)
        elif status is Status.CONFLICT:
            # The waiter must hear of it at once, to call back the commands behind its own before they are sent.
            self.hand_out((lane, batch, reply))
            lane.refuse_next(Conflict())
            self.carry_on(lane)
            return lane, [], _NOTHING
        elif status in _ABOUT_SEALING:
            try:
                self.batches.take_in(lane, reply)
            except Refusal as refusal:
                self.hand_out((lane, batch, reply))
                lane.refuse_next(refusal)
                batch, reply = [], _NOTHING
            self.carry_on(lane)
        elif status is Status.SPLIT:
            self._prepare(lane, splitting.split_for(self, lane, lane.waiting[0], reply))
        elif status is Status.OLD_FORMAT:
            self._prepare(lane, self.migrator.migrate(lane.location))
        else:
            link = self.primaries.link_for(lane.location.slot)
            lane.refuse_writes(link.cause("it refuses writes") if link else "it refuses writes")
            self.carry_on(lane)
        return lane, batch, reply

    def _prepare(self, lane: Lane, work: Coroutine[Any, Any, None]) -> None:
        """Hold the lane back until something that its next command needs has been done."""

        def done(task: asyncio.Task[None]) -> None:
            self._preparations.discard(task)
            if task.cancelled():
                return
            if (error := task.exception()) is None:
                self.carry_on(lane)
            elif isinstance(error, Refusal):
                self.failed(lane, error.metadata.get("cause", error.message), maybe_applied=False)
            else:
                log.error("an execution could not be made ready", exc_info=error)
                self.failed(lane, "the sidecar has a fault; its log has the details", maybe_applied=False)

        lane.cause = ""
        task = asyncio.create_task(work)
        self._preparations.add(task)
        task.add_done_callback(done)

    def hand_out(self, answers: Answers) -> None:
        """Give each outcome to its waiter."""
        lane, batch, reply = answers
        for i, outcome in enumerate(reply.outcomes):
            if type(outcome) is Refused:
                execution, sealer = lane.location.execution, self.sealer(lane.location.tag)
                batch[i].waiter.reject(refusal_of(outcome, execution, self.options.limits, sealer))
            elif type(outcome) is OldFormat:
                batch[i].waiter.reject(NotMigrated(outcome))
            else:
                batch[i].waiter.resolve(outcome, reply.token)

    def _faulted(self, lane: Lane, fault: str) -> None:
        log.error("the script failed in Redis", extra={"cause": fault})
        batch, lane.batch, lane.has_deferred = lane.batch, [], False
        for ticket in batch:
            reason = Reason.OUTCOME_UNKNOWN if ticket.command.changes_state else Reason.INTERNAL
            refusal = Refusal(reason, f"The script failed in Redis, perhaps part-way: {fault}")
            ticket.waiter.reject(altered() if fault == UNREADABLE and reason is Reason.INTERNAL else refusal)
        self.carry_on(lane)

    def failed(self, lane: Lane, cause: str, *, maybe_applied: bool) -> None:
        """Try the lane again shortly. Retry identities make that safe."""
        lane.fail(cause, self._loop.time(), self.options.timeout, maybe_applied=maybe_applied)
        if maybe_applied and lane.location.tag:
            self.relay.expect(lane.location.slot)
        self.primaries.doubt()
        self._loop.call_later(min(0.002 * 2 ** min(lane.failures, 10), _LONGEST_BACKOFF), self.carry_on, lane)

    async def close(self) -> None:
        """Disconnect, and tell each waiter whether its command may have been applied. It may be repeated."""
        for task in self._preparations:
            task.cancel()
        await self.upkeep.close()
        await self.relay.close()
        await self.wakeups.close()
        await self.primaries.close()
        for lane in list(self._lanes.values()):
            lane.fail("the sidecar is stopping", self._loop.time(), 0, maybe_applied=False)
