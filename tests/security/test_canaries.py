"""Plants canaries through every kind of call, and looks for them wherever they must not be."""

import contextlib
import hashlib
import itertools
import json
import re
import socket
import threading

import pytest

from runvars_sidecar.service.handlers.rpcs import SERVICE
from runvars_sidecar.store.format import keys
from tests.catalog.test_feed import Feed
from tests.core.pipeline import Pipeline
from tests.core.run import Run
from tests.harness.collector import Collector
from tests.harness.keys import key_file
from tests.harness.redis_server import RedisServer
from tests.harness.sidecar import Sidecar
from tests.harness.stub import Refused, Stub, reason_of

pytestmark = pytest.mark.xdist_group("canaries")

NUMBER, TOTAL = "7319731973", "7319731974"
KEY_OF_DIGITS = "73197319"


class Recording(Stub):
    """Keeps the name of each call, and the text of all that it is given."""

    def __init__(self, address, token):
        super().__init__(address, token=token)
        self.called, self.seen = set(), []

    def call(self, rpc, **fields):
        self.called.add(rpc)
        return super().call(rpc, **fields)

    def import_(self, data, **fields):
        self.called.add("Import")
        return super().import_(data, **fields)

    def look(self, rpc, **fields):
        """Returns the reason, if it is refused."""
        try:
            is_stream = SERVICE.methods_by_name[rpc].server_streaming
            self.seen += self.replies(rpc, **fields) if is_stream else [self.call(rpc, **fields)]
        except Refused as refused:
            self.seen.append((refused.message, refused.error.trailing_metadata()))
            return refused.reason
        return None


def plant(stub, execution, word, *, secret):
    """Puts `word` in every kind of value. Reasons and labels are never secret, so they get a word of their own."""
    run, text, large = Run(stub, execution), json.dumps(word), json.dumps([f"{word} {n}" for n in range(2000)])
    how = {"secret": secret, "reason": "aside-canary"}
    run.record("started", workflow_input_json=json.dumps({word: word}), labels={"who": "aside-canary"}, **how)
    run.set("text", text, idempotency_key="set", **how)
    run.set("large", large, **how)
    run.append("large", text, **how)
    run.set("object", json.dumps({word: {word: [word]}}), **how)
    run.merge("object", json.dumps({f"{word} {n}": large if n == 0 else word for n in range(6000)}), **how)
    run.increment("n", NUMBER, **how)
    run.increment("n", idempotency_key="count", **how)
    run.apply(("extend", "list", large), ("take", "list", "500"), ("trim", "list", "9"), idempotency_key="take", **how)
    run.call("Append", variable={"name": "object", "path": [word, word]}, value={"json": text}, **how)
    run.apply(
        ("set", f"object.{KEY_OF_DIGITS}", "[0,{}]"), ("set", f"object.{KEY_OF_DIGITS}.1.{KEY_OF_DIGITS}", "1"), **how
    )
    assert run.get(f"object.{KEY_OF_DIGITS}.-1.{KEY_OF_DIGITS}") == "1"
    run.call("Set", variable={"name": "rendered"}, value={"template": "{{ vars.text }} {{ data }}"}, data_json=text)
    run.call("Set", variable={"name": "copy"}, value={"expression": "vars.large"}, idempotency_key="copy")
    run.call(
        "RunTask", idempotency_key="task", set_json='{"t":"${ $data.text | debug }"}', export_as_json='"${ $input }"'
    )
    rows = [{"key": "a", "json": text}, {"key": "b", "json": "0"}]
    run.call("Define", node="n", name="d", value={"expression": "vars.text + row"}, mode="MODE_PER_ROW", rows=rows)
    run.call("Define", node="n", name="once", value={"expression": "vars.text"})
    assert reason_of(run.call, "Increment", variable={"name": "n"}, by={"expression": "vars.text - 1"})
    assert reason_of(run.increment, "text", NUMBER) == "TYPE_MISMATCH"
    run.call("CloseScope", scope=["a"])
    run.delete("copy")
    run.record("failed", reason="aside-canary", idempotency_key="fail")
    assert run.call("Evaluate", value={"expression": "vars.text"}).value_json == run.get("text") == text
    assert run.call("Read", names=["object"], path=[word, word]).variables
    assert stub.replies("WaitUntil", context={"execution": execution}, expression=f"vars.n == {TOTAL}")[-1].met
    assert len(stub.listed(labels={"who": "aside-canary"})) > 0
    run.fork(f"{execution}-fork", at_revision=8, labels={"copy": "aside-canary"}).record("completed")
    stub.import_(run.export(include_secrets=True), execution=f"{execution}-in")
    run.describe(), run.history(), stub.Diagnose(), stub.CheckGraph(), Feed(stub), run.watch()
    stub.DeleteExecution(execution=f"{execution}-fork")
    return run


def label_digest(key, value):
    """That by which the catalog finds a label in the clear."""
    return hashlib.blake2b(f"label {key}={value}".encode(), digest_size=6).hexdigest().encode()


@contextlib.contextmanager
def monitoring(redis):
    seen = bytearray()
    with socket.create_connection(("127.0.0.1", redis.port)) as connection:
        connection.sendall(b"MONITOR\r\n")
        seen += connection.recv(5)

        def listen():
            while b"the-end" not in seen[-100_000:]:
                seen.extend(connection.recv(65536))

        listener = threading.Thread(target=listen, daemon=True)
        listener.start()
        yield seen
        redis.client.echo("the-end")
        listener.join(60)


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("canaries")
    (folder / "tokens").write_text("working worker full\nlooking support read-only\n")
    flags = ["--token-file", folder / "tokens", *key_file(folder, "key"), "--trace-values", "--log-level", "debug"]
    with (
        Collector() as collector,
        RedisServer(
            folder / "redis", "--appendonly", "yes", "--appendfsync", "always", "--rdbcompression", "no"
        ) as redis,
        Sidecar(folder, redis.url, *flags, env=collector.env()) as sidecar,
    ):
        stub = Recording(sidecar.address, "working")
        with monitoring(redis) as monitored:
            plant(stub, "hidden", "secret-canary", secret=True)
            stub.Read(context={"execution": "last"})
            collector.wait_for_spans(1, "last")
            secret_spans = b"".join(export.body for export in collector.exports)
            plant(stub, "open", "open-canary", secret=False).set("x", "1", idempotency_key="key-canary")
        assert stub.called == set(SERVICE.methods_by_name)
        yield sidecar, redis, bytes(monitored), secret_spans


def test_redis_logs_and_metrics_have_no_canary(planted):
    sidecar, redis, monitored, _ = planted
    redis.client.save()
    files = b"".join(path.read_bytes() for path in redis.directory.rglob("*") if path.is_file())
    assert b"rendered" in monitored
    assert b"rendered" in files
    canaries = [b"canary", KEY_OF_DIGITS.encode(), label_digest("who", "aside-canary")]
    for place in (monitored, files, sidecar.log().encode(), sidecar.admin("/metrics")[1].encode()):
        assert [each for each in canaries if each in place] == []


def test_a_run_that_began_in_the_clear_shows_nothing_that_is_new(keyless, sealing, redis_server, execution):
    before, run = Run(keyless.stub, execution), Run(sealing.stub, execution)
    wide = {f"k{n}": n for n in range(900)}
    before.record("started", labels={"who": execution})
    before.apply(("set", "small", '{"a":{"b":1}}'), ("merge", "wide", json.dumps(wide)), ("append", "wide.list", "{}"))
    before.apply(("set", "whole", json.dumps(wide)), ("append", "list", '{"a":1}'))
    for n in range(400):
        before.increment("n", idempotency_key=f"old-{n}")
    objects = ["small", "small.a", "wide", "wide.list.0", "whole", "list.0"]
    with monitoring(redis_server) as seen:
        for name in objects:
            assert run.get(f"{name}.new-canary") is None
            run.set(f"{name}.new-canary", "1")
            run.merge(name, '{"merged-canary":2}')
        assert [run.increment("n", idempotency_key="new").result.replayed for _ in range(2)] == [False, True]
        assert not run.record("started", labels={"who": "label-canary"}).replayed
        assert [each.id for each in sealing.stub.listed(labels={"who": "label-canary"})] == [execution]
    digests = set(re.findall(rb"(?<=\\xb8)[0-9a-f]{24}", seen))
    old = b"".join(itertools.chain(*redis_server.client.hgetall(keys.location_of("sealed", execution).keys[0]).items()))
    assert digests
    assert [each for each in digests if each not in old] == []
    assert [each for each in (b"canary", label_digest("who", "label-canary")) if each in seen] == []
    assert {run.get(f"{name}.new-canary") + run.get(f"{name}.merged-canary") for name in objects} == {"12"}
    assert list(json.loads(run.get("wide")))[:901] == [*wide, "list"]
    assert json.loads(run.get("wide", at_revision=2)) == wide | {"list": [{}]}
    replays = [run.increment("n", idempotency_key=f"old-{n}").result for n in range(400)]
    assert [(each.replayed, each.value_json) for each in replays] == [(True, str(n + 1)) for n in range(400)]


def test_calls_behind_one_that_meets_an_array_show_no_key(sealing, redis_server, execution):
    run = Run(sealing.stub, execution)
    run.apply(("extend", "v", "[0,0,0]"))
    writes = [("v.0", "1"), ("v.1", "2"), (f"other.{KEY_OF_DIGITS}", "3"), ("v", "{}"), (f"v.{KEY_OF_DIGITS}", "4")]
    calls = [{"context": {"execution": execution}, "variable": {"name": n}, "value": {"json": v}} for n, v in writes]
    with monitoring(redis_server) as seen, contextlib.closing(Pipeline(sealing.stub)) as pipeline:
        pipeline.exchange(*[{"sequence": n, "set": call} for n, call in enumerate(calls, 1)])
    assert KEY_OF_DIGITS.encode() not in seen
    assert (run.get("v", at_revision=3), run.get(f"v.{KEY_OF_DIGITS}")) == ("[1,2,0]", "4")


def test_spans_have_no_secret_even_with_their_values(planted):
    *_, spans = planted
    assert b'"[secret]"' in spans
    assert [each for each in (b"canary", NUMBER.encode(), TOTAL.encode()) if each in spans] == []


def test_a_read_only_token_finds_no_secret_by_any_call_expression_or_error(planted):
    stub = Recording(planted[0].address, "looking")
    for execution in ("hidden", "hidden-in"):
        context, newest = {"execution": execution}, Run(stub, execution).describe().revision
        for revision in (None, *range(newest + 1)):
            assert stub.look("Read", context=context, include_descendants=True, at_revision=revision) is None
        stub.look("Read", context=context, names=["object"], path=["guess"])
        stub.look("Read", context=context, names=["text"], limit=1)
        stub.look("GetExecution", execution=execution, with_input=True)
        stub.look("GetHistory", execution=execution)
        stub.look("Export", execution=execution)
        watch = Run(stub, execution).watch(after_revision=0)
        stub.seen += [next(watch) for _ in range(newest)]
        refusals = {stub.look("Export", execution=execution, include_secrets=True)}
        for expression in (
            "vars.text",
            "vars.n > 5",
            "vars.text + 1",
            "vars",
            "input",
            "vars['te' ~ 'xt']",
            "vars.t.0",
        ):
            refusals.add(stub.look("Evaluate", context=context, value={"expression": expression}))
            refusals.add(stub.look("WaitUntil", context=context, expression=expression))
        for program in ("$data", "$context", "$output", "$input", "error($data.text)", "$data.object | keys"):
            refusals.add(stub.look("Evaluate", context=context, value={"jq_json": json.dumps(f"${{ {program} }}")}))
        assert refusals == {"PERMISSION_DENIED"}
    stub.look("ListExecutions"), stub.look("Diagnose")
    assert "[secret]" in (seen := str(stub.seen))
    assert [each for each in ("secret-canary", NUMBER, TOTAL) if each in seen] == []
