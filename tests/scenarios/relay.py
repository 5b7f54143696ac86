"""A stand-in for a sidecar's Pipeline, with which a test decides when each call reaches the real one."""

import contextlib
import queue
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc

from runvars.v1.pipeline_pb2 import PipelineRequest, PipelineResponse
from tests.harness.processes import wait_until

SERVICE = "runvars.v1.PipelineService"


@contextlib.contextmanager
def grpc_server(*handlers):
    """The address of a server on loopback. It answers UNIMPLEMENTED to all that the handlers don't take."""
    server = grpc.server(ThreadPoolExecutor(2), handlers)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield f"127.0.0.1:{port}"
    finally:
        server.stop(None).wait()


class Relay:
    """Serves one stream. Each call waits for the test to `take` it, `execute` it and `deliver` its reply."""

    def __init__(self, target):
        self._target = target
        self._calls, self._replies = queue.SimpleQueue(), queue.SimpleQueue()
        method = grpc.stream_stream_rpc_method_handler(
            self._serve, PipelineRequest.FromString, PipelineResponse.SerializeToString
        )
        self.handler = grpc.method_handlers_generic_handler(SERVICE, {"Pipeline": method})

    def take(self):
        """The client's next call, in a frame of its own."""
        return self._calls.get(timeout=60)

    def execute(self, frame):
        """The real sidecar's reply to a call, once it no longer asks for a resend."""
        replies = []
        with grpc.insecure_channel(self._target, [("grpc.enable_http_proxy", 0)]) as channel:
            pipeline = channel.stream_stream(
                f"/{SERVICE}/Pipeline", PipelineRequest.SerializeToString, PipelineResponse.FromString
            )

            def settled():
                replies.extend(reply for answer in pipeline(iter([frame])) for reply in answer.replies)
                return not replies[-1].error.resend

            wait_until(settled)
        return replies[-1]

    def deliver(self, *replies):
        self._replies.put(PipelineResponse(replies=replies))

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
