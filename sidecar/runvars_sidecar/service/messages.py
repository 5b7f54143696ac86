"""The classes that requests are parsed into. They are the generated ones, except that a literal stays bytes.

Turning a large value into a `str` and back would take longer than all else that is done with it. The check of its JSON
also checks that it is UTF-8. A large reply to a Read may hold its value in the same way.
"""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool
from google.protobuf.message_factory import GetMessageClass

from runvars.v1 import pipeline_pb2, read_pb2

_AS_BYTES = {("Operand", "json"), ("Variable", "value_json")}
_pool = descriptor_pool.DescriptorPool()


def _add(file: Any) -> None:
    for dependency in file.dependencies:
        _add(dependency)
    described = descriptor_pb2.FileDescriptorProto.FromString(file.serialized_pb)
    for message in described.message_type:
        for field in message.field:
            if (message.name, field.name) in _AS_BYTES:
                field.type = field.TYPE_BYTES
    _pool.Add(described)


_add(pipeline_pb2.DESCRIPTOR)


def request_class(descriptor: Any) -> Any:
    """The class to parse this kind of request with."""
    return GetMessageClass(_pool.FindMessageTypeByName(descriptor.full_name))


ReadResponseOfBytes = request_class(read_pb2.ReadResponse.DESCRIPTOR)
