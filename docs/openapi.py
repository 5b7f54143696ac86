"""Writes openapi.json from the protos and the HTTP door's routes. `make generate` runs it."""

import json

from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field
from reference import DOCS, ENUMS, MEMBERS, MESSAGES, SERVICES, comments_of, proto_files

from runvars_sidecar.service.doors.http import events, variables
from runvars_sidecar.service.handlers.rpcs import SERVICE

TEXT = {"type": "string"}
SCALARS = {
    Field.TYPE_STRING: TEXT,
    Field.TYPE_BOOL: {"type": "boolean"},
    Field.TYPE_BYTES: TEXT | {"contentEncoding": "base64"},
    Field.TYPE_UINT32: {"type": "integer", "minimum": 0},
    Field.TYPE_UINT64: TEXT | {"pattern": "^[0-9]+$"},
    Field.TYPE_INT64: TEXT | {"pattern": "^-?[0-9]+$"},
}
WELL_KNOWN = {"Timestamp": TEXT | {"format": "date-time"}, "Duration": TEXT | {"pattern": r"^-?[0-9]+(\.[0-9]+)?s$"}}
GIVES = {"value_json": {}, "length": {"type": "integer"}}
DESCRIPTION = (
    "Written by `make generate`. See http.md. Percent-encode an id or a name, and give `scope` or `path` once for each "
    "segment. An absent variable gives 404, even to DELETE, and a read that would mask a secret gives 403. A large "
    "value comes in chunks, so read it again if the connection breaks. The header Connect-Timeout-Ms bounds a call. "
    "Under /runvars.v1.VariableService/, use `ifRevision` instead of If-Match."
)
HEADERS = {
    "Runvars-State-Token": "From an earlier response. If Redis no longer has that state, the call gets STATE_LOST.",
    "traceparent": "The W3C trace to join.",
}
WRITE_HEADERS = HEADERS | {
    "Idempotency-Key": "Makes the write safe to send again: a repeat gets the first result.",
    "If-Match": "Writes only if the variable still has this ETag, which is the whole variable's even for a path.",
    "If-None-Match": "With *, writes only if the variable is absent.",
}
RESPONSE_HEADERS = {
    "ETag": {"description": "The revision of the variable's last change.", "schema": TEXT},
    "Runvars-State-Token": {"description": "Stands for the state so far.", "schema": TEXT},
    "Runvars-Replayed": {"description": "Present if an earlier call with the key gave this result.", "schema": TEXT},
}
PROBLEM = {
    "type": "object",
    "required": ["status", "reason", "detail"],
    "properties": dict.fromkeys(["title", "reason", "detail", "code", "message"], TEXT)
    | {"status": {"type": "integer"}, "metadata": {"type": "object", "additionalProperties": TEXT}},
}
REFUSED = {"default": {"$ref": "#/components/responses/Problem"}}


def named(type_name):
    name = type_name.rpartition(".")[2]
    return {"$ref": f"#/components/schemas/{name}"} if type_name.startswith(".runvars.") else WELL_KNOWN[name]


def schema_of(field, message):
    for entry in message.nested_type:
        if field.type_name.endswith(f".{entry.name}"):
            return {"type": "object", "additionalProperties": schema_of(entry.field[1], entry)}
    one = named(field.type_name) if field.type_name else SCALARS[field.type]
    return {"type": "array", "items": one} if field.label == Field.LABEL_REPEATED else one


def schemas_of(file):
    comments = comments_of(file)
    for n, message in enumerate(file.message_type):
        fields = {
            field.json_name: schema_of(field, message) | {"description": comments[MESSAGES, n, MEMBERS, i]}
            for i, field in enumerate(message.field)
        }
        yield message.name, {"type": "object", "description": comments[MESSAGES, n], "properties": fields}
    for n, enum in enumerate(file.enum_type):
        yield enum.name, TEXT | {"description": comments[ENUMS, n], "enum": [value.name for value in enum.value]}


def content(schema, media_type="application/json"):
    return {"content": {media_type: {"schema": schema}}}


def headers(meanings):
    return [{"name": name, "in": "header", "description": text, "schema": TEXT} for name, text in meanings.items()]


def query(names, schemas, holder):
    """The parameters that set these fields of the context, or else of the holder."""
    fields = schemas[holder]["properties"] | schemas["CallContext"]["properties"]
    for name in names:
        first, *rest = name.split("_")
        schema = dict(fields[first + "".join(map(str.title, rest))])
        description = schema.pop("description")
        schema = {"type": "integer"} if "pattern" in schema else schema
        yield {"name": name, "in": "query", "description": description, "schema": schema}


def variable_paths(schemas):
    base = "/v1/executions/{id}/variables/{name}"
    in_path = [{"name": name, "in": "path", "required": True, "schema": TEXT} for name in ("id", "name")]
    value = {"description": "The value.", "headers": RESPONSE_HEADERS} | content({})
    parameters = [*in_path, *query(variables.READ_PARAMETERS, schemas, "ReadRequest"), *headers(HEADERS)]
    paths = {base: {"get": {"operationId": "get", "parameters": parameters, "responses": {"200": value} | REFUSED}}}
    for (method, action), write in variables.WRITES.items():
        done = {"description": "The write was applied.", "headers": RESPONSE_HEADERS}
        operation = {
            "operationId": action.decode() if action else method.lower(),
            "parameters": [*in_path, *query(variables.WRITE_PARAMETERS, schemas, "Target"), *headers(WRITE_HEADERS)],
            "responses": ({"200": done | content(GIVES[write.gives])} if write.gives else {"204": done}) | REFUSED,
        }
        if write.operand:
            operation["requestBody"] = {"required": write.needs_body} | content({})
        paths.setdefault(f"{base}/{action.decode()}" if action else base, {})[method.lower()] = operation
    return paths


def rpc_paths(file):
    for i, rpc in enumerate(file.service[0].method):
        request, reply = content(named(rpc.input_type)), {"description": "The reply."} | content(named(rpc.output_type))
        if rpc.client_streaming:
            request = {"description": f"On each line, one {rpc.input_type[1:]}."} | content(TEXT, "application/jsonl")
        if rpc.server_streaming:
            reply = {"description": f"In each event, one {rpc.output_type[1:]}."} | content(TEXT, "text/event-stream")
        operation = {"description": comments_of(file)[SERVICES, 0, MEMBERS, i], "responses": {"200": reply} | REFUSED}
        methods = {"post": {"operationId": f"rpc{rpc.name}", "requestBody": request} | operation}
        if rpc.name in events.WATCHES:
            message = {"name": "message", "in": "query"} | request
            methods["get"] = {"operationId": f"open{rpc.name}", "parameters": [message]} | operation
            methods["parameters"] = headers({"Last-Event-ID": "Goes on after the event with this id."})
        yield f"/{SERVICE.full_name}/{rpc.name}", methods


def document():
    files = proto_files()
    schemas = dict(pair for name in sorted(files.keys() - {"pipeline"}) for pair in schemas_of(files[name]))
    return {
        "openapi": "3.1.0",
        "info": {"title": "runvars", "version": "1", "description": DESCRIPTION},
        "servers": [{"url": "http://127.0.0.1:7413"}],
        "security": [{"caller": []}, {"token": []}],
        "paths": variable_paths(schemas) | dict(rpc_paths(files["service"])),
        "components": {
            "securitySchemes": {
                "caller": {"type": "apiKey", "in": "header", "name": "Runvars-Caller"},
                "token": {"type": "http", "scheme": "bearer"},
            },
            "responses": {"Problem": {"description": "A refusal."} | content(PROBLEM, "application/problem+json")},
            "schemas": schemas,
        },
    }


if __name__ == "__main__":
    (DOCS / "openapi.json").write_text(json.dumps(document(), indent=1) + "\n", "utf-8")
