import re

import grpc
import pytest

from runvars.v1 import error_pb2
from runvars_sidecar.model.errors import STATUS_OF, Reason
from runvars_sidecar.service.handlers import page_tokens
from tests.core.run import Run
from tests.harness.processes import ROOT
from tests.harness.stub import Refused, reason_of

NOT_VALUES = ["", " ", "Infinity", "-", "01", "1.", "[1,]", "{'a':1}", "1 2", '"\\ud800"', '"\x01"', "\ufeff1"]
NOT_VALUES += ["1e309", "[[-1e999]]", "9" * 309, f'{{"a":[{"1" * 5000}]}}', '{"a":1,"\\u0061":2}']


@pytest.mark.parametrize("text", NOT_VALUES, ids=range(len(NOT_VALUES)))
def test_what_is_not_a_value_is_refused(run, text):
    assert reason_of(run.set, "x", text) == reason_of(run.merge, "x", text) == "INVALID_VALUE"


@pytest.mark.parametrize(
    "text", ["1" + "0" * 308, "-0", "-0.0", "1E+2", "5e-324", f'["{"9" * 400}"]', '{"\\u00e9":"\\/"}']
)
def test_what_only_looks_odd_is_kept(run, text):
    run.set("x", text)
    assert run.get("x") == text.replace("\\u00e9", "é").replace("\\/", "/")


@pytest.mark.parametrize(
    "name", ["", "a.", "a..b", ".a", " a", "a ", "a\u00a0", "a\nb", "\x01input", "a\x7f", "a\x85b"]
)
def test_what_is_not_a_name_is_refused(run, name):
    assert reason_of(run.set, name, "1") == reason_of(run.delete, name) == "INVALID_NAME"


def test_hidden_state_cannot_be_read_as_a_variable(run):
    run.record("started", workflow_input_json="1")
    assert reason_of(run.get, "\x01input") == "INVALID_NAME"
    assert run.read(include_descendants=True) == []
    assert not run.history()[0].changes


def test_malformed_requests_are_refused(run):
    run.set("x", "1")
    for call in (
        lambda: Run(run.stub, "").set("x", "1"),
        lambda: run.set("x", "1", scope=["rows", ""]),
        lambda: run.call("CloseScope"),
        lambda: run.apply(),
        lambda: run.call("Apply", mutations=[{"operation": 9, "variable": {"name": "x"}}]),
        lambda: run.read("a", "b", limit=1),
        lambda: run.call("Read", page_token="nonsense"),
        lambda: run.stub.GetHistory(execution=run.id, page_token="AAAA"),
        lambda: run.stub.ListExecutions(page_token="é"),
    ):
        assert reason_of(call) == "INVALID_REQUEST"
    assert reason_of(run.get, "x", limit=1) == "TYPE_MISMATCH"


def test_the_largest_numbers_in_a_request_are_only_numbers(run):
    most = 2**64 - 1
    run.set("l", "[1]")
    assert reason_of(run.set, "l", "2", if_revision=most) == "REVISION_MISMATCH"
    assert run.get("l", offset=-(2**63), limit=most) == "[1]"
    assert (run.get("l", offset=most // 2, limit=most), run.get("l", limit=most)) == ("[]", "[1]")
    assert run.get(f"l.{most}") is None
    assert run.history(after_revision=most) == []
    assert reason_of(run.get, "l", at_revision=most) == "INVALID_REQUEST"


def test_bytes_that_are_no_message_get_a_reason(stub):
    method = stub.channel.unary_unary("/runvars.v1.VariableService/Set")
    assert reason_of(method, b"\x0a\x03\x0a\x01\xff", timeout=30) == "INVALID_REQUEST"


def test_a_refusal_carries_its_reasons_status(run):
    with pytest.raises(Refused) as refused:
        run.set("x", "1", if_revision=7)
    assert refused.value.error.code() == grpc.StatusCode.ABORTED


def test_each_reason_has_the_status_that_the_proto_gives_it():
    commented = re.findall(
        r"// ([A-Z_]+): .*\n *ERROR_REASON_(\w+)", (ROOT / "proto/runvars/v1/error.proto").read_text()
    )
    assert {reason: status for status, reason in commented[1:]} == STATUS_OF
    in_the_proto = [name.removeprefix("ERROR_REASON_") for name in error_pb2.ErrorReason.keys()[1:]]
    assert list(Reason) == in_the_proto


def test_a_filters_scope_obeys_the_rules_for_scopes(run):
    run.set("x", "1")
    for scope, reason in ((["s" * 513], "LIMIT_EXCEEDED"), (["rows", ""], "INVALID_REQUEST")):
        assert reason_of(run.history, filter={"scope": scope}) == reason
        assert reason_of(run.watch, filter={"scope": scope}) == reason


def test_a_page_token_with_a_wrong_position_is_refused(run):
    token = run.set("x", "1").state_token
    beyond = page_tokens.encode((token, 1, 99))
    assert reason_of(run.stub.GetHistory, execution=run.id, page_token=beyond) == "INVALID_REQUEST"
    assert reason_of(run.stub.ListExecutions, page_token=page_tokens.encode(([], None, -1))) == "INVALID_REQUEST"
