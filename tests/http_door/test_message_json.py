"""The door's conversions give what protobuf's own json_format gives."""

import contextlib
import json

import pytest
from google.protobuf import json_format
from google.protobuf.message_factory import GetMessageClass
from hypothesis import given, settings
from hypothesis import strategies as st

from runvars_sidecar.service.doors.http.message_json import json_of, message_of
from tests.harness.stub import SERVICE

KINDS = [GetMessageClass(each) for method in SERVICE.methods for each in (method.input_type, method.output_type)]
ODD = [None, True, 1, -1, 2**31, 2**32, 1.0, 1.5, "7", "", "x", "\ud800", [], [None], ["x", 1], {}, {"x": "y"}]
WELL_KNOWN = {"Timestamp": "2026-01-02T03:04:05.060Z", "Duration": "1.5s"}


def document_of(random, descriptor, depth=0):
    """JSON for some of the message's fields, of which a few are wrong or strange."""

    def one(field):
        if random.random() < 0.04:
            return random.choice(ODD)
        if inner := field.message_type:
            return WELL_KNOWN.get(inner.name) or document_of(random, inner, depth + 1)
        if field.enum_type:
            return random.choice([99, *field.enum_type.values_by_name, *field.enum_type.values_by_number])
        if field.type in (field.TYPE_STRING, field.TYPE_BYTES):
            return random.choice(["", "YQ==", 'é"\\\n\0😀' if field.type == field.TYPE_STRING else "YWI="])
        return random.choice([False, True] if field.type == field.TYPE_BOOL else [0, 5, "6"])

    def value(field):
        if field.message_type and field.message_type.GetOptions().map_entry:
            return {"key": one(field.message_type.fields_by_name["value"])}
        if field.is_repeated and random.random() > 0.04:
            return [one(field) for _ in range(random.randrange(3))]
        return one(field)

    fields = random.choices(descriptor.fields, k=random.randrange(5)) if descriptor.fields and depth < 4 else []
    return {random.choice([field.name, field.json_name]): value(field) for field in fields}


def outcome(parse):
    with contextlib.suppress(json_format.ParseError):
        return parse()


@settings(max_examples=3000, deadline=None)
@given(st.randoms(use_true_random=True))
def test_any_message_is_read_and_written_as_json_format_does(random):
    kind = random.choice(KINDS)
    text = json.dumps(document_of(random, kind.DESCRIPTOR))
    message = outcome(lambda: json_format.Parse(text, kind()))
    assert outcome(lambda: message_of(kind, text)) == message
    if message is not None:
        expected = json_format.MessageToDict(message, always_print_fields_with_no_presence=True)
        assert json.dumps(json.loads(json_of(message)), sort_keys=True) == json.dumps(expected, sort_keys=True)


@pytest.mark.parametrize("text", ['{"context": {}, "context": {}}', '{"other": 1}', '{"context": {}} x', "{", "[1]"])
def test_what_json_format_refuses_is_refused(text):
    with pytest.raises(json_format.ParseError):
        message_of(GetMessageClass(SERVICE.methods_by_name["Set"].input_type), text)
