"""Plain unary gRPC with none of the client's help."""

import functools
import itertools

import grpc
from google.protobuf.message_factory import GetMessageClass

from runvars.v1 import service_pb2

SERVICE = service_pb2.DESCRIPTOR.services_by_name["VariableService"]


class Refused(Exception):
    def __init__(self, error):
        super().__init__(f"{error.code().name}: {error.details()}")
        self.error = error
        self.message = error.details()
        self.reason = dict(error.trailing_metadata() or ()).get("runvars-reason", error.code().name)


class Stub:
    """`stub.Set(context={...}, variable={...}, value={...})` gives the reply's message or raises Refused."""

    def __init__(self, address, channel=None, *, token=None):
        self.metadata = [("authorization", f"Bearer {token}")] if token else None
        self.channel = channel or grpc.insecure_channel(address, [("grpc.max_reconnect_backoff_ms", 200)])
        self._started = []

    def __getattr__(self, rpc):
        return functools.partial(self.call, rpc)

    def _prepared(self, rpc, fields):
        method = SERVICE.methods_by_name[rpc]
        request = GetMessageClass(method.input_type)(**fields).SerializeToString()
        kind = self.channel.unary_stream if method.server_streaming else self.channel.unary_unary
        return kind(f"/{SERVICE.full_name}/{rpc}", None, GetMessageClass(method.output_type).FromString), request

    def call(self, rpc, *, metadata=None, timeout=60, **fields):
        invoke, request = self._prepared(rpc, fields)
        return _answer(
            lambda: invoke(request, timeout=timeout, metadata=metadata or self.metadata, wait_for_ready=True)
        )

    def replies(self, rpc, **fields):
        """All the replies of a stream that ends."""
        return _answer(lambda: list(self.call(rpc, **fields)))

    def import_(self, data, part_bytes=200_000, **fields):
        method = SERVICE.methods_by_name["Import"]
        request, response = GetMessageClass(method.input_type), GetMessageClass(method.output_type)
        is_whole = isinstance(data, bytes)
        parts = (data[at : at + part_bytes] for at in range(0, len(data), part_bytes)) if is_whole else data
        requests = itertools.chain([request(**fields)], (request(data=part) for part in parts))
        invoke = self.channel.stream_unary(
            f"/{SERVICE.full_name}/Import", request.SerializeToString, response.FromString
        )
        return _answer(lambda: invoke(requests, timeout=60, metadata=self.metadata, wait_for_ready=True))

    def listed(self, **fields):
        """The executions on all the pages of a listing."""
        executions, token = [], ""
        while True:
            page = self.ListExecutions(page_token=token, **fields)
            executions += page.executions
            if not (token := page.next_page_token):
                return executions

    def future(self, rpc, **fields):
        """Starts a call, which goes on for as long as this stub lasts. Returns a function that waits for its answer."""
        invoke, request = self._prepared(rpc, fields)
        self._started.append(invoke.future(request, timeout=60, metadata=self.metadata, wait_for_ready=True))
        return functools.partial(_answer, self._started[-1].result)


def _answer(wait):
    try:
        return wait()
    except grpc.RpcError as error:
        raise Refused(error) from None


def reason_of(call, *args, **fields):
    """The reason that the call is refused with, or None if it succeeds."""
    try:
        _answer(lambda: call(*args, **fields))
    except Refused as refused:
        return refused.reason
    return None
