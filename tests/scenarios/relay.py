"""Stand-ins for a sidecar's Pipeline, with which a test sees each call and decides when it reaches the real one."""

import contextlib
import queue
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc

from runvars.v1.pipeline_pb2 import PipelineRequest, PipelineResponse, Reply
from tests.harness.processes import wait_until

SERVICE = "runvars.v1.PipelineService"


@contextlib.contextmanager
def grpc_server(*handlers, options=()):
    """The address of a server on loopback. It answers UNIMPLEMENTED to all that the handlers don't take."""
    server = grpc.server(ThreadPoolExecutor(2), handlers, options=options)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield f"127.0.0.1:{port}"
    finally:
        server.stop(None).wait()


def pipeline_handler(serve):
    method = grpc.stream_stream_rpc_method_handler(
        serve, PipelineRequest.FromString, PipelineResponse.SerializeToString
    )
    return grpc.method_handlers_generic_handler(SERVICE, {"Pipeline": method})


@contextlib.contextmanager
def pipeline_to(address):
    with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        yield channel.stream_stream(
            f"/{SERVICE}/Pipeline", PipelineRequest.SerializeToString, PipelineResponse.FromString
        )


def refusal(call, reason="OVERLOADED", **fields):
    """The reply that asks for this call again."""
    return Reply(sequence=call.sequence, error={"reason": f"ERROR_REASON_{reason}", "resend": True, **fields})


class Script:
    """Answers each call at once with what `answer` makes of it, unless that is None, and keeps the `calls`."""

    def __init__(self, answer):
        self.calls, self._answer = [], answer
        self.handler = pipeline_handler(self._serve)

    def _serve(self, frames, context):
        yield PipelineResponse()
        for frame in frames:
            self.calls += frame.calls
            yield PipelineResponse(replies=filter(None, map(self._answer, frame.calls)))


class Tap:
    """Passes a stream on to the real sidecar, and keeps its `calls` and `replies`.

    The first `together` calls reach the sidecar in one frame, however slowly the client makes them.
    """

    def __init__(self, target, together):
        self.calls, self.replies = [], []
        self._target, self._together = target, together
        self.handler = pipeline_handler(self._serve)

    def _serve(self, frames, context):
        with pipeline_to(self._target) as pipeline, contextlib.suppress(grpc.RpcError):
            answers = pipeline(self._forward(frames))
            context.add_callback(answers.cancel)
            for answer in answers:
                self.replies += answer.replies
                yield answer

    def _forward(self, frames):
        held = PipelineRequest()
        with contextlib.suppress(grpc.RpcError):
            for frame in frames:
                self.calls += frame.calls
                held.MergeFrom(frame)
                if len(self.calls) >= self._together:
                    yield held
                    held = PipelineRequest()


class Relay:
    """Serves one stream. Each call waits for the test to `take` it, `execute` it and `deliver` its reply."""

    def __init__(self, target):
        self._target = target
        self._calls, self._replies = queue.SimpleQueue(), queue.SimpleQueue()
        self.handler = pipeline_handler(self._serve)

    def take(self):
        """The client's next call, in a frame of its own."""
        return self._calls.get(timeout=60)

    def execute(self, frame):
        """The real sidecar's reply to a call, once it no longer asks for a resend."""
        replies = []
        with pipeline_to(self._target) as pipeline:

            def settled():
                replies.extend(reply for answer in pipeline(iter([frame])) for reply in answer.replies)
                return not replies[-1].error.resend

            wait_until(settled)
        return replies[-1]

    def execute_all(self, frame):
        """The real sidecar's first reply to each call of a frame."""
        with pipeline_to(self._target) as pipeline:
            return [reply for answer in pipeline(iter([frame])) for reply in answer.replies]

    def deliver(self, *replies):
        self._replies.put(PipelineResponse(replies=replies))

    def pass_on(self, frame=None):
        """Execute this call, or else the next, and deliver its reply. Returns the call."""
        frame = frame or self.take()
        self.deliver(self.execute(frame))
        return frame.calls[0]

    def _serve(self, frames, context):
        context.add_callback(lambda: self._replies.put(None))
        threading.Thread(target=self._collect, args=(frames,), daemon=True).start()
        yield PipelineResponse()
        yield from iter(self._replies.get, None)

    def _collect(self, frames):
        with contextlib.suppress(grpc.RpcError):
            for frame in frames:
                for call in frame.calls:
                    self._calls.put(PipelineRequest(client_id=frame.client_id, calls=[call]))
