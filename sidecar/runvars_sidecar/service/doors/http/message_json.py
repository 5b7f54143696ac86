"""Messages from and to protobuf's JSON.

json_format settles what that is, but it is slow, and takes 20 ms for each megabyte of a string. So the kinds of field
that make up most messages are converted here, and it is left the others, and all that is wrong.
"""

import functools
import json
from collections.abc import Callable
from typing import Any

import msgspec
from google.protobuf import json_format
from google.protobuf.descriptor import FieldDescriptor as Field
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

_SAME_IN_JSON = {Field.TYPE_STRING: str, Field.TYPE_BOOL: bool, Field.TYPE_INT32: int, Field.TYPE_UINT32: int}


def message_of(kind: type[Message], text: str) -> Message:
    """Raises json_format.ParseError if the text is not such a message."""
    try:
        _fill(message := kind(), _DECODER.decode(text))
    except Exception:
        return json_format.Parse(text, kind())
    return message


def json_of(message: Message) -> bytes:
    """On one line. Fields at their default are there too, so that a caller with no schema finds them."""
    return msgspec.json.encode(_printer(message.DESCRIPTOR)(message))


def _is_ordinary(descriptor: Any) -> bool:
    """Whether it is a message that is an object of its fields, unlike a map's entry or a timestamp."""
    return bool(descriptor) and descriptor.file.package != "google.protobuf" and not descriptor.GetOptions().map_entry


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(members := dict(pairs)) < len(pairs):
        raise ValueError("a key is repeated")
    return members


_DECODER = json.JSONDecoder(object_pairs_hook=_object)


@functools.cache
def _fields(descriptor: Any) -> dict[str, tuple[str, str, bool, Any]]:
    """By either spelling: each field's name, its oneof, whether it repeats, and the JSON type that is taken here."""
    return {
        key: (
            field.name,
            field.containing_oneof.name if field.containing_oneof else "",
            field.is_repeated,
            dict if _is_ordinary(field.message_type) else _SAME_IN_JSON.get(field.type),
        )
        for field in descriptor.fields
        for key in (field.name, field.json_name)
    }


def _fill(message: Any, members: dict[str, Any]) -> None:
    fields = _fields(message.DESCRIPTOR)
    for key, value in members.items():
        name, oneof, repeats, kind = fields[key]
        if oneof and message.WhichOneof(oneof):
            raise ValueError("a oneof has two members")
        if not repeats and type(value) is kind:
            if kind is dict:
                (inner := getattr(message, name)).SetInParent()
                _fill(inner, value)
            else:
                setattr(message, name, value)
        elif repeats and kind and type(value) is list and all(type(each) is kind for each in value):
            message.ClearField(name)
            if kind is dict:
                for each in value:
                    _fill(getattr(message, name).add(), each)
            else:
                getattr(message, name).extend(value)
        else:
            json_format.ParseDict({key: value}, message)


def _printed_slowly(message: Message) -> Any:
    return json_format.MessageToDict(message, always_print_fields_with_no_presence=True)


@functools.cache
def _printer(descriptor: Any) -> Callable[[Any], Any]:
    if not _is_ordinary(descriptor):
        return _printed_slowly
    defaults = _printed_slowly(GetMessageClass(descriptor)())
    plain = {field: (field.json_name, convert) for field in descriptor.fields if (convert := _converter(field))}

    def printed(message: Any) -> Any:
        members = defaults.copy()
        for field, value in message.ListFields():
            if field not in plain:
                return _printed_slowly(message)
            name, convert = plain[field]
            members[name] = convert(value)
        return members

    return printed


def _converter(field: Any) -> Callable[[Any], Any] | None:
    one: Callable[[Any], Any] | None
    if inner := field.message_type:
        one = None if inner.GetOptions().map_entry else lambda value: _printer(inner)(value)
    elif field.enum_type:
        names = {value.number: value.name for value in field.enum_type.values}
        one = lambda number: names.get(number, number)  # noqa: E731
    else:
        one = str if field.type in (Field.TYPE_INT64, Field.TYPE_UINT64) else _SAME_IN_JSON.get(field.type)
    return (lambda values: list(map(one, values))) if one and field.is_repeated else one
