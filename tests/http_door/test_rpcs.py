"""The routes that come from the proto. tests/cases runs the unary ones at length."""

import base64
import json
from urllib.parse import quote

import pytest

from tests.harness.http_caller import events_of, rpc_path, variable_path


@pytest.fixture
def http(sidecar):
    return sidecar.http


def put(http, execution, value):
    assert http.ask("PUT", variable_path(execution, "v"), str(value)).status == 204


def revisions_up_to(last, events):
    """The revisions that a watch gives until this one, and the id of the event that has it."""
    revisions = []
    for event in events:
        revisions += [int(each["revision"]) for each in event["data"]["events"]]
        if last in revisions:
            return revisions, event["id"]
    raise AssertionError(revisions)


def test_a_large_value_is_the_same_text_by_either_route_however_often_it_is_read(http, execution):
    value = json.dumps("é" * 50_000, ensure_ascii=False)
    put(http, execution, value)
    for _ in range(2):
        assert http.call("Read", context={"execution": execution}, names=["v"]).variables[0].value_json == value
        assert http.ask("GET", variable_path(execution, "v")).text == value


def test_headers_count_for_an_rpc_too(http, execution):
    request = json.dumps({"context": {"execution": execution}, "variable": {"name": "n"}})
    replies = [json.loads(http.ask("POST", rpc_path("Increment"), request, idempotency_key="k").text) for _ in range(2)]
    assert [(each["result"]["valueJson"], each["result"]["replayed"]) for each in replies] == [
        ("1", False),
        ("1", True),
    ]


@pytest.mark.parametrize(
    "body", ['{"nmes": []}', "[]", "null", "{", b"{\xff}", '{"names": ["\\ud800"]}', '{"\\ud800": 1}']
)
def test_a_body_that_is_not_the_request_is_refused(http, body):
    reply = http.ask("POST", rpc_path("Read"), body)
    assert (reply.status, reply.reason) == (400, "INVALID_REQUEST")


@pytest.mark.parametrize(
    ("query", "headers"), [("?scope=a", {}), ("", {"if_match": '"1"'}), ("", {"if_none_match": "*"})]
)
def test_what_only_a_variables_route_takes_is_not_ignored(http, execution, query, headers):
    request = json.dumps({"context": {"execution": execution}, "variable": {"name": "n"}})
    assert http.ask("POST", rpc_path("Increment") + query, request, **headers).reason == "INVALID_REQUEST"


def test_a_connect_client_gets_an_error_that_it_reads(http, execution):
    reply = http.ask(
        "POST", rpc_path("GetExecution"), json.dumps({"execution": execution}), connect_protocol_version="1"
    )
    assert (reply.status, reply.headers["content-type"], reply.problem["code"]) == (
        404,
        "application/json",
        "not_found",
    )


def test_a_watch_resumes_with_no_gap_or_repeat(http, stub, execution):
    path = f"{rpc_path('Watch')}?message={quote(json.dumps({'execution': execution}))}"
    put(http, execution, 1)
    with http.open("GET", path) as response:
        events = events_of(response)
        assert (response.headers["content-type"], next(events)["data"]["events"]) == ("text/event-stream", [])
        put(http, execution, 2)
        revisions, last_id = revisions_up_to(2, events)
    put(http, execution, 3)
    with http.open("GET", path, last_event_id=last_id) as response:
        events = events_of(response)
        assert revisions + revisions_up_to(3, events)[0] == [2, 3]
        stub.RecordLifecycle(context={"execution": execution}, lifecycle="LIFECYCLE_COMPLETED")
        assert list(events)[-1]["event"] == "end"


def test_a_watch_that_resumes_on_lost_state_is_refused(http, stub, execution):
    put(http, execution, 1)
    request = json.dumps({"execution": execution})
    with http.open("POST", rpc_path("Watch"), request) as response:
        last_id = next(events_of(response))["id"]
    stub.DeleteExecution(execution=execution)
    assert http.ask("POST", rpc_path("Watch"), request, last_event_id=last_id).reason == "STATE_LOST"


def test_the_feed_resumes(http, stub, execution):
    with http.open("GET", rpc_path("WatchAll")) as response:
        last_id = next(events_of(response))["id"]
    stub.RecordLifecycle(context={"execution": execution}, lifecycle="LIFECYCLE_STARTED")
    with http.open("GET", rpc_path("WatchAll"), last_event_id=last_id) as response:
        assert execution in (each["execution"] for event in events_of(response) for each in event["data"]["events"])


def test_a_wait_ends_when_it_is_met_or_its_time_is_up(http, execution):
    request = json.dumps({"context": {"execution": execution}, "expression": "vars.v > 1"})
    put(http, execution, 1)
    assert "DEADLINE_EXCEEDED" in http.ask("POST", rpc_path("WaitUntil"), request, connect_timeout_ms="50").text
    with http.open("POST", rpc_path("WaitUntil"), request) as response:
        put(http, execution, 2)
        *_, met, end = events_of(response)
    assert (met["data"]["met"], end["event"]) == (True, "end")


def test_a_run_is_exported_imported_and_forked(http, execution):
    put(http, execution, 7)
    file = b"".join(part.data for part in http.call("Export", execution=execution))
    parts = [{"data": base64.b64encode(file[at : at + 99]).decode()} for at in range(0, len(file), 99)]
    lines = "".join(f"\r\n{json.dumps(part)}\r\n" for part in [{"execution": f"{execution}-2"}, *parts]).encode()
    chunks = [lines[at : at + 70] for at in range(0, len(lines), 70)]
    assert json.loads(http.ask("POST", rpc_path("Import"), chunks).text)["execution"]["id"] == f"{execution}-2"
    fork = json.dumps({"context": {"execution": f"{execution}-2"}, "newExecution": f"{execution}-3"})
    for _ in range(2):
        assert "event: end" in http.ask("POST", rpc_path("Fork"), fork, idempotency_key="k").text
    assert http.ask("GET", variable_path(f"{execution}-3", "v")).text == "7"
