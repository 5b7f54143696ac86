"""One execution's writes apply in the order of their sequence numbers, whatever is refused on the way."""

import json

import pytest

from tests.core.pipeline import Pipeline, increment, outcome
from tests.harness.processes import wait_until
from tests.harness.proxy import Proxy


def append(execution, sequence, lowest=1, **fields):
    request = {"context": {"execution": execution}, "variable": {"name": "l"}, "value": {"json": str(sequence)}}
    return {"sequence": sequence, "lowest_unanswered": lowest, "append": request, **fields}


def refused(replies):
    assert all(reply.error.resend and reply.error.metadata["cause"] for reply in replies if reply.HasField("error"))
    return [reply.sequence for reply in replies if reply.HasField("error")]


@pytest.fixture
def cramped(start_sidecar, open_pipeline, execution):
    """A stream on which calls 17 to 20 have been refused."""
    pipeline = open_pipeline(stub=start_sidecar("--max-pending-calls", "32").stub)
    assert refused(pipeline.exchange(*[append(execution, n) for n in range(1, 21)])) == [17, 18, 19, 20]
    return pipeline


def test_no_call_overtakes_a_refused_one(run, cramped):
    assert refused(cramped.exchange(append(run.id, 21, 17), append(run.id + "-other", 22, 22))) == [21]
    assert refused(cramped.exchange(append(run.id, 18, 17))) == [18]
    assert refused(cramped.exchange(*[append(run.id, n, 17) for n in (17, 18, 20)])) == [20]
    assert refused(cramped.exchange(*[append(run.id, n, 19) for n in (19, 20, 21)])) == []
    assert json.loads(run.get("l")) == list(range(1, 22))


def test_a_refused_call_that_its_client_gave_up_on_holds_nothing_back(run, cramped):
    assert refused(cramped.exchange(append(run.id, 21, lowest=21))) == []


def test_calls_that_were_taken_already_go_back_with_the_one_before_them(run, start_sidecar, redis_server):
    with Proxy(f"127.0.0.1:{redis_server.port}") as proxy:
        sidecar = start_sidecar("--redis-timeout", "60s", redis_url=f"redis://{proxy.address}")
        pipeline, proxy.refusing = Pipeline(sidecar.stub), True
        wait_until(lambda: proxy.cut() or not sidecar.is_ready())
        replies = pipeline.exchange(append(run.id, 1, timeout_ms=600), append(run.id, 2), append(run.id, 3))
        assert (refused(replies), set(map(outcome, replies))) == ([1, 2, 3], {"STORE_UNAVAILABLE"})
        proxy.refusing = False
        assert refused(pipeline.exchange(*[append(run.id, n) for n in (1, 2, 3)])) == []
        pipeline.close()
    assert run.get("l") == "[1,2,3]"


def test_a_copy_that_was_held_up_elsewhere_never_applies_after_a_later_write(run, open_pipeline):
    first = open_pipeline()
    first.exchange(increment(run.id, 2))
    assert outcome(open_pipeline(first.client_id).exchange(increment(run.id, 1))[0]) == "OUTCOME_UNKNOWN"
    assert run.get("n") == "1"
