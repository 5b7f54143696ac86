"""The Redis commands that carry lanes' batches, and the reading of their replies."""

import functools
from typing import Any

import msgspec
from redis.asyncio.connection import AbstractConnection
from redis.exceptions import ResponseError

from runvars_sidecar.store.commands import PIECES_AT_ONCE, Load
from runvars_sidecar.store.commit.batches import Batches
from runvars_sidecar.store.commit.lane import Lane
from runvars_sidecar.store.format.keys import ONLY_GROUP, Key, absent_key, group_keys
from runvars_sidecar.store.format.pieces import LARGEST_SHARED, Uploads
from runvars_sidecar.store.outcomes import BatchReply, Loaded, Status
from runvars_sidecar.store.redis.connection import pack, read_all
from runvars_sidecar.store.script import small_script

UNREADABLE = "what it found in the execution is not what a sidecar stores"

_decode = msgspec.msgpack.Decoder(list[BatchReply | str]).decode
_MULTI, _EXEC = pack(("MULTI",)), pack(("EXEC",))

Reply = list[BatchReply | str] | ResponseError
"""For each lane, what came of its batch or the text of a fault. Or else why Redis did not run them."""


async def _read_all(connection: AbstractConnection, count: int) -> list[Any] | ResponseError:
    """That many replies, or the first of them that is an error."""
    replies = await read_all(connection, count)
    for reply in replies:
        if isinstance(reply, ResponseError):
            return reply
    return replies


def _decoded(reply: bytes) -> list[BatchReply | str]:
    """Bytes that were altered in one execution must not hold up the others."""
    try:
        return _decode(reply)
    except (msgspec.DecodeError, UnicodeDecodeError):
        parts = msgspec.msgpack.decode(reply, type=list[msgspec.Raw])
        return [UNREADABLE] if len(parts) == 1 else [_decoded(b"\x91" + bytes(each))[0] for each in parts]


def _in_parts(pieces: list[str]) -> list[list[str]]:
    return [pieces[first : first + PIECES_AT_ONCE] for first in range(0, len(pieces), PIECES_AT_ONCE)]


def _argument(data: bytes) -> bytes:
    return b"$%d\r\n%b\r\n" % (len(data), data)


@functools.lru_cache(maxsize=1024)
def _packed_keys(keys: tuple[bytes, ...]) -> bytes:
    """An execution's keys come again and again, and `pack` takes as long for each as for a whole batch."""
    return b"".join(map(_argument, keys))


@functools.lru_cache(maxsize=1024)
def _group_keys(namespace: str, slot: int | None) -> tuple[bytes, ...]:
    """The slot is None unless Redis is sharded."""
    if slot is None:
        return group_keys(namespace, ONLY_GROUP)
    return absent_key(namespace, slot), *group_keys(namespace, slot)


@functools.lru_cache(maxsize=256)
def _start_of_a_run(sha: bytes, keys: int, arguments: int) -> bytes:
    return b"*%d\r\n%b" % (3 + keys + arguments, b"".join(map(_argument, (b"EVALSHA", sha, b"%d" % keys))))


def _upload(key: bytes, pieces: Uploads) -> list[bytes]:
    """An HSET, in which a large piece stays the object that it is. `pack` would copy it twice."""
    parts: list[bytes] = []
    small = [b"*%d\r\n$4\r\nHSET\r\n$%d\r\n%b" % (2 + 2 * len(pieces), len(key), key)]
    for piece, data in pieces.items():
        small.append(b"\r\n$%d\r\n%b\r\n$%d\r\n" % (len(piece), piece.encode("ascii"), len(data)))
        if len(data) > LARGEST_SHARED:
            parts += b"".join(small), data
            small = []
        else:
            small.append(data)
    return [*parts, b"".join([*small, b"\r\n"])]


class ScriptRequest:
    """One run of the script. If its commands bring pieces, it is in a transaction that uploads them first."""

    def __init__(self, lanes: list[Lane], group_keys: tuple[bytes, ...], batches: Batches) -> None:
        self._batches = batches
        self.lanes = lanes
        self._group_keys = group_keys
        self._uploading = 0

    def packed(self, sha: bytes, settings: bytes, *, may_upload: bool) -> list[bytes]:
        keys, batches, before, after, count = [], [], [], [], len(self._group_keys)
        for lane in self.lanes:
            location = lane.location
            count += len(location.keys)
            keys.append(_packed_keys(location.keys))
            batches.append(_argument(self._batches.packed(lane)))
            if lane.has_uploads and may_upload:
                key = location.key(Key.VALUES)
                pieces = {piece: data for ticket in lane.batch for piece, data in (ticket.uploads or {}).items()}
                for some in _in_parts(list(pieces)):
                    before += _upload(key, {piece: pieces[piece] for piece in some})
                    after.append(pack((b"EVAL", small_script("discard_uploads"), 1, key, *some)))
        start = _start_of_a_run(sha, count, 1 + len(batches))
        run = b"".join([start, *keys, _packed_keys(self._group_keys), _argument(settings), *batches])
        self._uploading = len(after)
        return [_MULTI, *before, run, *after, _EXEC] if before else [run]

    async def read(self, connection: AbstractConnection) -> Reply:
        uploading = self._uploading
        replies = await _read_all(connection, 2 * uploading + 3 if uploading else 1)
        if isinstance(replies, ResponseError):
            return replies
        reply = replies[-1][uploading] if uploading else replies[0]
        return reply if isinstance(reply, ResponseError) else _decoded(reply)


class LoadRequest:
    """The plain commands for a lane of Loads."""

    def __init__(self, lane: Lane) -> None:
        self.lanes = [lane]

    def packed(self, sha: bytes, settings: bytes, *, may_upload: bool) -> list[bytes]:
        (lane,) = self.lanes
        key, commands = lane.location.key(Key.VALUES), [ticket.command for ticket in lane.batch]
        return [pack((b"HMGET", key, *command.pieces)) for command in commands if isinstance(command, Load)]

    async def read(self, connection: AbstractConnection) -> Reply:
        replies = await _read_all(connection, len(self.lanes[0].batch))
        if isinstance(replies, ResponseError):
            return replies
        return [BatchReply(Status.DONE, "", [Loaded(pieces) for pieces in replies])]


Request = ScriptRequest | LoadRequest


def requests_for(lanes: list[Lane], namespace: str, batches: Batches, *, by_slot: bool) -> list[Request]:
    """Executions share a script, unless a script's keys must share a slot."""
    requests: list[Request] = []
    together = []
    for lane in lanes:
        if lane.loads:
            requests.append(LoadRequest(lane))
        elif by_slot or lane.location.alone:
            group = _group_keys(namespace, lane.location.slot if by_slot else None)
            requests.append(ScriptRequest([lane], group, batches))
        else:
            together.append(lane)
    return [*requests, ScriptRequest(together, _group_keys(namespace, None), batches)] if together else requests
