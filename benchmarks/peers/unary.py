"""Serves some of VariableService's unary methods on grpc.aio."""

import gc

import grpc
from google.protobuf.message_factory import GetMessageClass

from runvars.v1 import service_pb2

SERVICE = service_pb2.DESCRIPTOR.services_by_name["VariableService"]


async def serve(address, **handlers):
    """Answer each named method with its handler, until the process is ended."""
    methods = {}
    for name, handler in handlers.items():
        method = SERVICE.methods_by_name[name]
        request, response = GetMessageClass(method.input_type), GetMessageClass(method.output_type)
        methods[name] = grpc.unary_unary_rpc_method_handler(handler, request.FromString, response.SerializeToString)
    server = grpc.aio.server()
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(SERVICE.full_name, methods)])
    server.add_insecure_port(address)
    await server.start()
    gc.freeze()
    await server.wait_for_termination()
