"""PipelineService: the door for the clients, whose frames carry many calls."""

import asyncio
import contextlib
import functools
from collections import deque
from typing import Any

import grpc
from google.protobuf.message import Message

from runvars.v1 import pipeline_pb2
from runvars_sidecar.model.errors import Reason, Refusal
from runvars_sidecar.model.limits import KIB, MIB
from runvars_sidecar.service.call import Call
from runvars_sidecar.service.dispatcher import Dispatcher, overloaded
from runvars_sidecar.service.doors import status
from runvars_sidecar.service.doors.protobuf import encoded, parsed
from runvars_sidecar.service.doors.streams import Streams
from runvars_sidecar.service.handlers.rpcs import RPCS
from runvars_sidecar.service.messages import request_class
from runvars_sidecar.service.resend_order import ResendOrder
from runvars_sidecar.store.commands import LARGEST_NUMBER
from runvars_sidecar.telemetry.wire import varint

_LARGE_REPLY = 16 * KIB
_FRAME_BYTES = MIB
_STOP_READING_AT = 4 * MIB
_UNSENT_ON_ALL_STREAMS = 10 * MIB
_READER_IS_GONE_AFTER = 1.0
_LARGE_FRAME = 64 * KIB
_MOST_AWAITED_RESENDS = 16_384

_Frame = request_class(pipeline_pb2.PipelineRequest.DESCRIPTOR)
_RPCS = {rpc.operation: rpc for rpc in RPCS}
_REPLY_FIELDS: Any = pipeline_pb2.Reply.DESCRIPTOR.fields_by_name
_REPLY_TAGS = {rpc.name: varint(_REPLY_FIELDS[rpc.operation].number << 3 | 2) for rpc in RPCS}


@functools.lru_cache(maxsize=4096)
def _reply_prefix(rpc: str, response_bytes: int, sequence_bytes: int) -> bytes:
    """What goes before a response to make a frame of one Reply, whose sequence number comes last."""
    field = _REPLY_TAGS[rpc] + varint(response_bytes)
    return b"\x0a" + varint(len(field) + response_bytes + 1 + sequence_bytes) + field


class _Unsent:
    """The bytes of replies that wait on all streams."""

    total = 0


class _Stream:
    """One client's stream. A reply is queued as a frame of its own, since frames joined are one frame."""

    def __init__(self, dispatcher: Dispatcher, context: status.Context, unsent: _Unsent) -> None:
        self._dispatcher = dispatcher
        self._context = context
        self._loop = asyncio.get_running_loop()
        self._unanswered: dict[int, Call] = {}
        self._order = ResendOrder()
        self._open_calls = 0
        self._replies: deque[bytes] = deque()
        self._unsent_bytes = 0
        self._unsent = unsent
        self._has_news = asyncio.Event()
        self._has_room = asyncio.Event()

    async def run(self) -> None:
        await self._context.write(b"")
        reader = asyncio.create_task(self._read())
        reader.add_done_callback(lambda _: self._has_news.set())
        try:
            while True:
                if self._replies:
                    await self._context.write(self._frame())
                    self._has_room.set()
                    continue
                if reader.done():
                    reader.result()
                    if not self._open_calls:
                        return
                self._has_news.clear()
                await self._has_news.wait()
        finally:
            reader.cancel()
            self._unsent.total -= self._unsent_bytes
            self._unsent = _Unsent()
            # Nobody is left to hear of these. The client resends what it still wants.
            for call in self._unanswered.values():
                call.deadline = 0

    def _frame(self) -> bytes:
        replies = self._replies
        if self._unsent_bytes <= _FRAME_BYTES:
            frame = b"".join(replies)
            replies.clear()
        else:
            parts = [replies.popleft()]
            size = len(parts[0])
            while replies and (size := size + len(replies[0])) <= _FRAME_BYTES:
                parts.append(replies.popleft())
            frame = b"".join(parts)
        self._unsent_bytes -= len(frame)
        self._unsent.total -= len(frame)
        return frame

    async def _read(self) -> None:
        ahead: asyncio.Task[Any] | None = None
        try:
            while (data := await (ahead or self._context.read())) is not grpc.aio.EOF:
                # gRPC lets a large frame in only once it is asked for, so the next arrives while this one is checked.
                ahead = asyncio.create_task(self._context.read()) if len(data) > _LARGE_FRAME else None
                if ahead:
                    await asyncio.sleep(0)
                self._take(parsed(_Frame, data), len(data))
                del data
                if self._order.count > _MOST_AWAITED_RESENDS:
                    # Callers who give up leave their numbers behind. On a new stream the client resends in order.
                    raise overloaded("refused calls of this stream to remember")
                await asyncio.sleep(0)  # The write to Redis goes first, and asking gRPC for more overlaps with it.
                while self._unsent_bytes > _STOP_READING_AT:
                    self._has_room.clear()
                    await self._has_room.wait()
        finally:
            if ahead:
                ahead.cancel()

    def _take(self, frame: pipeline_pb2.PipelineRequest, size: int) -> None:
        client, now, accept = frame.client_id, self._loop.time(), self._dispatcher.accept
        calls = frame.calls
        if calls and not 16 <= len(client) <= 64:
            raise Refusal(Reason.INVALID_REQUEST, "client_id must be random text of 16 to 64 characters.")
        # Measuring each call costs more than parsing it. If none can be too large, the average will do.
        share = size // len(calls) if calls and size <= self._largest_request else 0
        for asked in calls:
            field, sequence, lowest = asked.WhichOneof("request"), asked.sequence, asked.lowest_unanswered
            if field is None or not lowest <= sequence < LARGEST_NUMBER or not sequence:
                message = "A call needs a request that this sidecar knows, and a sequence number from 1 and from its "
                self._send_error(sequence, Refusal(Reason.INVALID_REQUEST, message + "lowest_unanswered on."))
                continue
            request = getattr(asked, field)
            call = Call(_RPCS[field], request, share or request.ByteSize(), self)
            call.client, call.sequence, call.lowest_unanswered = client, sequence, lowest
            call.resent_after_ms = asked.resent_after_ms
            if timeout_ms := asked.timeout_ms:
                call.deadline = now + timeout_ms / 1000
            self._unanswered[sequence] = call
            self._open_calls += 1
            accept(call, asked.traceparent, asked.tracestate, self._order)
        for sequence in frame.cancelled:
            if cancelled := self._unanswered.get(sequence):
                cancelled.deadline = 0

    @property
    def _largest_request(self) -> int:
        return self._dispatcher.runtime.limits.max_request_bytes

    def answer(self, call: Call, message: Message) -> None:
        response = encoded(call, message)
        if len(response) > _LARGE_REPLY and not call.rpc.writes and self._is_backed_up():
            raise overloaded("replies that this caller has not read")
        self._unanswered.pop(call.sequence, None)
        self._open_calls -= 1
        sequence = varint(call.sequence)
        self._send(b"".join((_reply_prefix(call.rpc.name, len(response), len(sequence)), response, b"\x08", sequence)))

    def refuse(self, call: Call, refusal: Refusal) -> None:
        if refusal.resend:
            self._order.refused(call, refusal, reversed(self._unanswered.values()))
        self._unanswered.pop(call.sequence, None)
        self._open_calls -= 1
        self._send_error(call.sequence, refusal)

    def is_busy(self) -> bool:
        return self._unsent_bytes > _FRAME_BYTES

    async def room(self) -> None:
        with contextlib.suppress(TimeoutError):
            while self.is_busy():
                self._has_room.clear()
                async with asyncio.timeout(_READER_IS_GONE_AFTER):
                    await self._has_room.wait()

    def _is_backed_up(self) -> bool:
        """Whether the caller is so far behind in reading that no large answer should be added."""
        return self._unsent.total > _UNSENT_ON_ALL_STREAMS and self.is_busy()

    def _send_error(self, sequence: int, refusal: Refusal) -> None:
        frame = pipeline_pb2.PipelineResponse()
        error = {"message": refusal.message, "metadata": refusal.metadata, "resend": refusal.resend}
        frame.replies.add(sequence=sequence, error=error | {"reason": f"ERROR_REASON_{refusal.reason}"})
        self._send(frame.SerializeToString())

    def _send(self, frame: bytes) -> None:
        if not self._replies:
            self._has_news.set()
        self._replies.append(frame)
        self._unsent_bytes += len(frame)
        self._unsent.total += len(frame)


def handlers(dispatcher: Dispatcher, streams: Streams) -> dict[str, Any]:
    """The service's one method."""

    unsent = _Unsent()

    async def pipeline(_: object, context: status.Context) -> None:
        await streams.serve(context, _Stream(dispatcher, context, unsent).run())

    return {"Pipeline": grpc.stream_stream_rpc_method_handler(pipeline)}
