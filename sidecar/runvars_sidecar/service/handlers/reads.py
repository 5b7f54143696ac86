"""Read. A few named values that fit one step are answered at once, and all else goes to the pager."""

from collections.abc import Sequence
from typing import Any

from runvars.v1 import read_pb2
from runvars_sidecar.model import names, paths
from runvars_sidecar.model.errors import Reason, Refusal
from runvars_sidecar.model.limits import MIB, Limits
from runvars_sidecar.model.secrecy import Secrecy
from runvars_sidecar.service.backlog import LARGE_REPLY
from runvars_sidecar.service.call import Call, Runtime, Work
from runvars_sidecar.service.handlers import paging
from runvars_sidecar.service.handlers.page_tokens import PAGE_BYTES
from runvars_sidecar.service.messages import ReadResponseOfBytes
from runvars_sidecar.store.commands import LARGEST_NUMBER, Fetch
from runvars_sidecar.store.format import codec
from runvars_sidecar.store.format.sealing import Sealer
from runvars_sidecar.store.outcomes import Fetched
from runvars_sidecar.store.reads.reader import Reader
from runvars_sidecar.store.reads.targets import ReadTarget, Value
from runvars_sidecar.store.refusals import NotMigrated

_NAMES_AT_ONCE = 128
_NAME_WEIGHT = 256
"""Finding a variable keeps Redis about as busy as this many bytes do."""
_LARGEST_QUICK_REQUEST = 24 * 1024
_LARGEST_AT_ONCE = MIB // 2
_SURELY_FITS = PAGE_BYTES - MIB  # Bytes of values, leaving room for the longest names and scopes.


def read(runtime: Runtime, call: Call) -> Work | None:
    request: read_pb2.ReadRequest = call.request
    asked = request.names[:]
    # Most reads have only their context and names, and one look at which fields are set is quicker than one at each.
    is_plain = bool(asked) and len(request.ListFields()) == 2
    targets = _targets(call, asked, runtime.limits, is_plain=is_plain)
    # A path may name the keys of a secret, so the span gets it only once the variable is known to be none.
    call.steps = (("read", targets[0].name if len(asked) == 1 else "", ""),)
    is_small = 0 < len(targets) <= _NAMES_AT_ONCE and call.size <= _LARGEST_QUICK_REQUEST
    if not is_small or (not is_plain and _needs_the_pager(request)):
        return runtime.pager.read(call, targets)
    context, store = call.context, runtime.store
    observes = (not is_plain and request.peek) or call.door.identity.read_only
    location = store.locate(call.execution)
    sealer = store.sealer(location.tag)
    for_script = [target.for_script(sealer) for target in targets]
    command = Fetch(context.state_token, context.remembered_token, context.must_exist, observes, for_script)
    waiter = _QuickRead(runtime, call, asked, targets, sealer)
    store.submit(location, command, waiter, call.size + _NAME_WEIGHT * len(targets))
    return None


def _needs_the_pager(request: read_pb2.ReadRequest) -> bool:
    return bool(
        request.include_descendants or request.page_token or request.max_variables or request.HasField("at_revision")
    )


class _QuickRead:
    """Waits for the one step of a read. Unless that leaves values to load or more to fetch, it needs no task."""

    __slots__ = ("_asked", "_call", "_runtime", "_sealer", "_targets")

    def __init__(
        self, runtime: Runtime, call: Call, asked: list[str], targets: list[ReadTarget], sealer: Sealer
    ) -> None:
        self._sealer = sealer
        self._runtime = runtime
        self._call = call
        self._asked = asked
        self._targets = targets

    @property
    def deadline(self) -> float:
        return self._call.deadline

    def reject(self, refusal: Refusal) -> None:
        if isinstance(refusal, NotMigrated):
            self._hand_to_pager(None)
        else:
            self._call.reject(refusal)

    def resolve(self, fetched: Fetched, token: str) -> None:
        try:
            found = fetched.found
            if 0 < len(found) < len(self._targets):
                self._hand_to_pager((token, fetched.revision))
                return
            stored, size, are_inline = [], 0, True
            for each in found:
                if each.secrecy and (each.secrecy is Secrecy.WITHHELD or paging.masks_secrets(self._call)):
                    self._hand_to_pager((token, fetched.revision))
                    return
                text = codec.joined(each.stored)
                stored.append(text)
                size, are_inline = size + 4 * len(text), are_inline and codec.is_inline(text)
            if are_inline and size <= _SURELY_FITS:
                self._answer(fetched, token, stored, self._sealer.open_all(stored, self._targets))
            elif (whole := sum(map(codec.size_of, stored))) > _SURELY_FITS:
                self._hand_to_pager((token, fetched.revision))
            elif self._must_wait(whole) or None in (
                at_hand := self._runtime.store.cache.of(self._sealer).decoded(stored, self._targets)
            ):
                self._call.carry(size // 2)
                self._call.dispatcher.spawn(self._call, self._load_and_answer(fetched, token, stored))
            else:
                self._answer(fetched, token, stored, at_hand)
        except Exception as error:
            self._call.reject(error)

    def _must_wait(self, size: int) -> bool:
        """Whether an answer from values of this size should wait for its turn. A path may lead to little of them."""
        if self._call.door.backlog.is_busy() or self._runtime.turns.is_overdue():
            return True
        return size > _LARGEST_AT_ONCE and not any(target.path for target in self._targets)

    def _hand_to_pager(self, snapshot_at: tuple[str, int] | None) -> None:
        self._call.dispatcher.spawn(self._call, self._runtime.pager.read(self._call, self._targets, snapshot_at))

    async def _load_and_answer(self, fetched: Fetched, token: str, stored: list[str]) -> None:
        store, call = self._runtime.store, self._call
        loaded = await Reader(store, store.locate(call.execution), call).values(stored, self._targets, cached=True)
        if None in loaded:
            await self._runtime.pager.read(call, self._targets, (token, fetched.revision))
        else:
            async with call.turn_to_answer():
                self._answer(fetched, token, stored, loaded)

    def _answer(self, fetched: Fetched, token: str, stored: list[str], values: Sequence[bytes | None]) -> None:
        call, entry = self._call, None
        if (
            len(values) == 1
            and len(values[0] or b"") > LARGE_REPLY
            and not (self._targets[0].path or self._targets[0].slice)
        ):
            entry = self._runtime.store.cache.of(self._sealer).entry_of(stored[0], values[0])
        # Protobuf's check that text is UTF-8 takes longer than all the copying, so a cached value gets it only once.
        response: Any = ReadResponseOfBytes() if entry and entry.is_utf8 else read_pb2.ReadResponse()
        if not fetched.found:  # The execution is absent or has ended.
            response.missing.extend(self._asked)
            response.missing_revisions.extend([0] * len(self._asked))
        for i, found in enumerate(fetched.found):
            target, value = self._targets[i], values[i]
            if value and (target.path or target.slice):
                value = Value(value, stored[i], found.steps, self._runtime.store.cache.of(self._sealer)).part(target)
            if not value:
                response.missing.append(self._asked[i])
                response.missing_revisions.append(found.revision)
                continue
            variable = response.variables.add()
            variable.name, variable.value_json, variable.revision = self._asked[i], value, found.revision
            if found.distance < len(call.scope):
                variable.scope.extend(call.scope[: len(call.scope) - found.distance])
        if entry:
            entry.is_utf8 = True
        if len(fetched.found) == 1 and not (fetched.found[0].secrecy or call.context.secret):
            call.steps = (("read", self._asked[0], ""),)
        response.revision, response.state, response.state_token = fetched.revision, fetched.state, token
        call.succeed(response, fetched.revision)


def _targets(call: Call, asked: list[str], limits: Limits, *, is_plain: bool) -> list[ReadTarget]:
    if len(asked) > limits.max_read_names:
        raise limits.exceeded("max_read_names", "The number of names", len(asked))
    exact, local_only, part = ([], False, None) if is_plain else _options(call.request, len(asked), limits)
    targets = []
    for text in asked:
        name, *steps = text.split(".")
        names.check_name(name, limits)
        if path := (*steps, *exact):
            paths.check_length(path)
        targets.append(ReadTarget._make((call.scope, name, path, local_only, part)))
    return targets


def _options(
    request: read_pb2.ReadRequest, count: int, limits: Limits
) -> tuple[list[str], bool, tuple[int, int | None] | None]:
    """What holds for each of that many names: the exact steps after it, whether it is local, and its slice."""
    if request.HasField("after_child") and not request.include_descendants:
        raise Refusal(Reason.INVALID_REQUEST, "after_child picks among descendants, so set include_descendants too.")
    exact, part = request.path[:], None
    if request.offset or request.limit:
        if count != 1:
            raise Refusal(Reason.INVALID_REQUEST, "offset and limit slice one array, so give exactly one name.")
        offset = max(-LARGEST_NUMBER, min(request.offset, LARGEST_NUMBER))
        part = offset, min(request.limit, LARGEST_NUMBER) or None
    if exact and not count:
        raise Refusal(Reason.INVALID_REQUEST, "A path leads into a variable, so give its name too.")
    if count * sum([len(step) + 1 for step in exact]) > limits.max_request_bytes:
        raise limits.exceeded("max_request_bytes", "The request, with its path after each of its names,")
    return exact, request.local_only, part
