"""Named tokens, and the read-only role."""

import json

import pytest

from runvars.v1.diagnosis_pb2 import VERDICT_PROBLEM
from runvars_sidecar.model.errors import StartupError
from runvars_sidecar.model.identities import UNNAMED, Identity
from runvars_sidecar.service.doors.access import Tokens
from runvars_sidecar.service.handlers.rpcs import RPCS
from tests.core.pipeline import Pipeline, increment, outcome
from tests.core.run import Run
from tests.harness.processes import wait_until
from tests.harness.sidecar import Sidecar
from tests.harness.stub import Stub, reason_of

TOKENS = "plain\r\nworking  billing full\n\nlooking\tsupport\tread-only\n"


@pytest.fixture(scope="module")
def guarded(redis_server, tmp_path_factory):
    folder = tmp_path_factory.mktemp("roles")
    (folder / "tokens").write_text(TOKENS)
    with Sidecar(folder, redis_server.url, "--token-file", folder / "tokens") as sidecar:
        yield sidecar


@pytest.fixture
def worker(guarded, execution):
    return Run(Stub(guarded.address, token="working"), execution)


@pytest.fixture
def looker(guarded, execution):
    return Run(Stub(guarded.address, token="looking"), execution)


def test_an_event_has_the_tokens_name_beside_the_claimed_caller(guarded, worker):
    worker.set("x", "1", caller="support")
    worker.record("paused")
    Run(Stub(guarded.address, token="plain"), worker.id).set("x", "2")
    Run(Stub(guarded.address, token="working billing full"), worker.id).set("x", "3")
    fork = worker.fork(f"{worker.id}-fork")
    assert [event.authenticated_as for event in fork.history()] == ["billing", "billing", "", "billing", "billing"]
    assert fork.history()[0].caller == "support"


def test_a_read_only_token_changes_nothing_through_any_door(worker, looker):
    worker.set("x", "1")
    writes = [rpc for rpc in RPCS if rpc.writes]
    for rpc in writes:
        fields = {"context": {"execution": looker.id}} if rpc.has_context else {"execution": looker.id}
        assert reason_of(looker.stub.call, rpc.name, **fields) == "PERMISSION_DENIED"
    assert len(writes) > 10
    assert reason_of(looker.fork, f"{looker.id}-fork") == "PERMISSION_DENIED"
    assert reason_of(looker.stub.import_, looker.export(), execution=f"{looker.id}-in") == "PERMISSION_DENIED"
    pipeline = Pipeline(looker.stub)
    refused, read = pipeline.exchange(
        increment(looker.id, 1), {"sequence": 2, "read": {"context": {"execution": looker.id}}}
    )
    pipeline.close()
    assert (outcome(refused), read.read.variables[0].value_json) == ("PERMISSION_DENIED", "1")
    assert worker.describe().revision == 1


def test_a_read_only_token_renews_nothing(worker, looker, redis_server):
    worker.record("started", ttl={"seconds": 120})
    worker.set("x", "1")
    expiry = redis_server.client.pexpiretime(worker.state_key)
    # Keys get 1% more than the lifetime, and no call renews them until that has passed.
    wait_until(lambda: redis_server.client.pttl(worker.state_key) < 120_000)
    looker.get("x"), looker.read(), looker.history(), looker.describe(), looker.export()
    for value in ({"json": "1"}, {"expression": "vars.x"}, {"jq_json": '"${ $data.x }"'}):
        assert looker.call("Evaluate", value=value).value_json == "1"
    assert looker.stub.replies("WaitUntil", context={"execution": looker.id}, expression="vars.x")[-1].met
    assert redis_server.client.pexpiretime(worker.state_key) == expiry
    worker.get("x")
    assert redis_server.client.pexpiretime(worker.state_key) > expiry


def test_a_read_only_token_cannot_go_on_with_a_workers_paged_read(worker, looker):
    for _ in range(2):
        worker.append("big", json.dumps("sk-live" * 290_000), secret=True)
    token = worker.call("Read").next_page_token
    assert token
    assert reason_of(looker.call, "Read", page_token=token) == "INVALID_REQUEST"


def test_a_wait_of_a_read_only_token_ends_when_what_it_reads_becomes_secret(worker, looker):
    worker.set("creds", '{"a":0}')
    worker.set("creds.b", '"sk-live"', secret=True)
    wait = {"context": {"execution": looker.id}, "expression": "vars.creds.a", "after_revision": 1}
    assert reason_of(looker.stub.replies, "WaitUntil", **wait) == "PERMISSION_DENIED"


def test_a_token_that_is_commented_out_is_revoked_despite_a_bad_line_which_is_reported(start_sidecar, tmp_path):
    path = tmp_path / "tokens"
    path.write_text("stayer\nleaver bob full\n")
    sidecar = start_sidecar("--token-file", path)
    stayer, leaver = (Stub(sidecar.address, token=token) for token in ("stayer", "leaver"))

    def problems():
        return [
            it.detail for it in stayer.Diagnose().findings if (it.subject, it.verdict) == ("tokens", VERDICT_PROBLEM)
        ]

    assert reason_of(leaver.Diagnose) is None
    path.write_text("stayer\n# leaver bob full\ns3cret ann\n")
    wait_until(lambda: reason_of(leaver.Diagnose) == "BAD_TOKEN")
    [problem] = problems()
    assert "line 3" in problem
    assert "s3cret" not in problem + sidecar.log()
    path.write_text("stayer\n")
    wait_until(lambda: not problems())


def test_comments_give_no_token(tmp_path):
    (tmp_path / "tokens").write_bytes(b"#\n#workers\n # Ren\xe9\r\na#b # ours\n\xef\xbb\xbfro ann read-only\t#desk\n")
    tokens = Tokens(tmp_path / "tokens")
    assert tokens.file.contents() == {b"a#b": UNNAMED, b"ro": Identity("ann", True)}


@pytest.mark.parametrize(
    "line",
    [
        "s3cret read-only",
        "s3cret bob readonly",
        "s3cret a full\ns3cret a read-only",
        "s3cret,support,read-only",
        "s3cret, bob, full",
        "s3cret #support read-only",
        "token;name;role",
        "---",
    ],
)
def test_a_line_that_is_unclear_is_refused_by_its_number(tmp_path, line):
    (tmp_path / "tokens").write_text(f"plain\n{line}\n")
    with pytest.raises(StartupError, match=f"line {2 + line.count(chr(10))}") as refused:
        Tokens(tmp_path / "tokens")
    assert "s3cret" not in str(refused.value)
