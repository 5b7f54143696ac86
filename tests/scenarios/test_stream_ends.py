"""What a client does when its stream ends with a status, by the rules of pipeline.proto."""

import pytest

from runvars.v1.history_pb2 import WatchResponse
from runvars.v1.pipeline_pb2 import PipelineResponse, Reply
from tests.harness.processes import wait_until
from tests.scenarios.relay import end, grpc_server, pipeline_handler, stream_handler
from tests.scenarios.runner import failure, raw


@pytest.mark.parametrize(
    ("code", "reason"),
    [("RESOURCE_EXHAUSTED", "OVERLOADED"), ("UNAVAILABLE", "STORE_UNAVAILABLE"), ("DEADLINE_EXCEEDED", None)],
)
def test_a_stream_that_ends_for_a_passing_cause_is_reopened(driver, code, reason):
    def serve(frames, context):
        yield PipelineResponse()
        for frame in frames:
            calls.extend(frame.calls)
            if len(calls) == 1:
                end(context, code, reason)
            yield PipelineResponse(replies=[Reply(sequence=calls[-1].sequence, append={"result": {"length": 1}})])

    def watch(request, context):
        watches.append(request)
        if len(watches) == 1:
            end(context, code, reason)
        yield WatchResponse()

    calls, watches = [], []
    with grpc_server(pipeline_handler(serve), stream_handler("Watch", watch)) as address:
        driver.connect(address=address)
        assert driver.append(name="list", value=raw(0)).length == 1
        driver.watch()
    assert [(call.sequence, bool(call.resent_after_ms)) for call in calls] == [(1, False), (1, True)]
    assert len(watches) == 2


@pytest.mark.parametrize(
    ("code", "reason"), [("INVALID_ARGUMENT", "INVALID_REQUEST"), ("RESOURCE_EXHAUSTED", "STORE_FULL")]
)
def test_any_other_reason_ends_the_calls_without_waiting(driver, code, reason):
    def serve(frames, context):
        yield PipelineResponse()
        next(frames)
        end(context, code, reason)

    watch_handler = stream_handler("Watch", lambda _, context: end(context, code, reason))
    with grpc_server(pipeline_handler(serve), watch_handler) as address:
        driver.connect(address=address, timeout_ms=86_400_000)
        assert failure(driver.read).reason == reason
        assert failure(driver.watch).reason == reason
        in_doubt = failure(driver.increment, name="n")
    assert (in_doubt.reason, in_doubt.metadata) == ("OUTCOME_UNKNOWN", {"cause": "scripted"})


def test_a_sidecar_that_accepts_no_stream_leaves_nothing_in_doubt(driver):
    def refuse(_, context):
        end(context, "RESOURCE_EXHAUSTED", "OVERLOADED")

    def once_refused(step, **fields):
        """The step's error, from an attempt that heard the refusal in time."""
        failures = []
        wait_until(
            lambda: failures.append(failure(step, timeout_ms=200, **fields)) or "scripted" in failures[-1].message
        )
        return failures[-1]

    with grpc_server(pipeline_handler(refuse), stream_handler("Watch", refuse)) as address:
        driver.connect(address=address)
        assert once_refused(driver.increment, name="n").reason == "STORE_UNAVAILABLE"
        assert once_refused(driver.watch).reason == "OVERLOADED"
