"""Edits at a path and the operations on arrays, where the model test does not reach."""

import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.core.run import Run, joined
from tests.harness.audit import faults_in
from tests.harness.stub import Refused, reason_of


def set_by_template(run, template, **data):
    variable = {"name_template": template}
    return run.call("Set", variable=variable, value={"json": "1"}, data_json=json.dumps(data), idempotency_key="k")


@pytest.mark.parametrize(
    ("template", "data", "path"),
    [
        ("v.{{ data.x }}", "a.b", ["a.b"]),
        ("v.{{ data.x }}.n", "\x00d.\x000", ["\x00d.\x000", "n"]),
        ("v.k{{ data.x }}", 1.5, ["k1.5"]),
        ("v.{{ data.x ~ '.c' }}", "a.b", ["a.b.c"]),
        ("v{% if data.x %}.{{ data.x }}.z{% endif %}", "a.b", ["a.b", "z"]),
    ],
)
def test_only_the_authors_dots_make_steps(run, template, data, path):
    for replayed in (False, True):
        result = set_by_template(run, template, x=data).result
        assert (result.name, result.path, result.replayed) == ("v", path, replayed)
    assert run.get("v", path=path) == "1"


def test_data_cannot_turn_a_name_into_a_path(run):
    assert reason_of(set_by_template, run, "{{ data.x }}", x="admin.role") == "INVALID_NAME"


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("o.text.x", "'o.text' holds a string"),
        ("o.none.x", "'o.none' holds null"),
        ("o.list.x", "must be an index"),
        ("o.list.2", "length 2"),
        ("o.list.-3.x", "length 2"),
    ],
)
def test_a_path_that_leads_nowhere_says_where_it_stopped_and_changes_nothing(run, name, cause):
    run.set("o", '{"text":"a","none":null,"list":[1,2]}')
    with pytest.raises(Refused, match=cause) as refused:
        run.apply(("set", "o.new.key", "1"), ("set", name, "1"))
    assert (refused.value.reason, run.describe().revision, run.get("o.new")) == ("TYPE_MISMATCH", 1, None)


@pytest.mark.parametrize(
    ("operation", "count"), [("take", "1.5"), ("take", '"1"'), ("take", "1e-999999999999999999999"), ("trim", "-1")]
)
def test_a_count_must_be_a_whole_number(run, operation, count):
    assert reason_of(run.apply, (operation, "l", count)) == "INVALID_VALUE"


def test_any_spelling_of_a_whole_number_is_a_count(run):
    run.set("l", "[1,2,3,4]")
    results = run.apply(("trim", "l", "1e300"), ("take", "l", "2.0"), ("take", "l", "-0"), ("take", "l", "-1e300"))
    assert [(each.value_json, each.length) for each in results.results] == [
        ("", 4),
        ("[1,2]", 2),
        ("[]", 2),
        ("[3,4]", 0),
    ]


def test_a_path_counts_toward_the_depth_and_the_size_of_its_variable(start_sidecar, execution):
    run = Run(start_sidecar("--max-json-depth", "4", "--max-variable-bytes", "100").stub, execution)
    run.set("a.b.c.d", "[]")
    assert reason_of(run.set, "a.b.c.d", "[[]]") == reason_of(run.set, "a.b.c.e.f.g", "1") == "LIMIT_EXCEEDED"
    assert reason_of(run.set, "a.x", json.dumps("x" * 90)) == "LIMIT_EXCEEDED"


def test_keys_are_found_however_they_were_spelled(run):
    run.set("o", '{"in":{"\\u00e9":1,"a\\/b":2,"twice":0,"twice":3}}')
    run.apply(("increment", "o.in.é"), ("increment", "o.in.a/b"), ("increment", "o.in.twice"))
    assert run.get("o") == '{"in":{"é":2,"a/b":3,"twice":4}}'


def test_history_shows_just_the_part_and_is_filtered_by_path(run):
    run.set("order", json.dumps({"lines": [{"n": n} for n in range(5000)], "state": "new"}))
    run.apply(("increment", "order.lines.-1.n"), ("take", "order.lines", "2"))
    run.set("order.state", '"paid"')
    shown = [(c.path, c.value_json, c.previous_json, c.length) for e in run.history()[1:] for c in e.changes]
    assert shown == [
        (["lines", "4999", "n"], "1", "4999", 0),
        (["lines"], "2", '[{"n":0},{"n":1}]', 4998),
        (["state"], '"paid"', '"new"', 0),
    ]
    for name, revisions in (("order.state", [1, 3]), ("order.lines.7", [1, 2]), ("order.other.x", [1])):
        assert [event.revision for event in run.history(filter={"names": [name]})] == revisions


def test_a_read_tells_the_revision_on_which_an_absence_rests(run):
    run.set("o", "{}")
    for fields in ({}, {"at_revision": 1}):
        reply = run.call("Read", names=["o.x", "none"], **fields)
        assert (reply.missing, reply.missing_revisions) == (["o.x", "none"], [1, 0])


def test_an_array_past_the_limit_of_one_write_can_be_trimmed_and_taken(run):
    elements = [f"{n:05}" * 100 for n in range(12_000)]
    for first in range(0, 12_000, 3000):
        run.apply(("extend", "a.list", json.dumps(elements[first : first + 3000])))
    assert reason_of(run.apply, ("take", "a.list", "12000")) == "LIMIT_EXCEEDED"
    for replayed in (False, True):
        (taken,) = run.apply(("take", "a.list", "-5000"), idempotency_key="k").results
        assert (json.loads(taken.value_json), taken.length, taken.replayed) == (elements[7000:], 7000, replayed)
    run.apply(("trim", "a.list", "3"))
    assert json.loads(run.get("a.list")) == elements[6997:7000]
    assert json.loads(run.get("a.list", at_revision=4)) == elements


def test_takes_in_one_frame_all_get_their_large_elements(run, open_pipeline):
    for n in range(14):
        run.append("queue", json.dumps(f"{n:x}" * 1_000_000))
    run.apply(*[("set", f"old{n}", json.dumps("y" * 900_000)) for n in range(3)])
    take = {
        "context": {"execution": run.id},
        "mutations": [{"operation": "OPERATION_TAKE", "variable": {"name": "queue"}}],
    }
    pipeline = open_pipeline()
    for again in ({}, {"resent_after_ms": 1}):
        replies = pipeline.exchange(*[{"sequence": n, "apply": take} | again for n in range(1, 15)])
        assert [json.loads(reply.apply.results[0].value_json)[0][-1] for reply in replies] == list("0123456789abcd")


@pytest.mark.parametrize("count", [3, 3000, 40_000])
def test_a_call_edits_within_what_it_has_just_stored_or_moved(run, count):
    value = {"keys": {f"k{n}": n for n in range(count)}, "list": [{"pad": "x" * 5000, "n": n} for n in range(4)]}
    run.apply(
        ("set", "v", json.dumps(value)),
        ("increment", "v.keys.k1"),
        ("delete", "v.keys.k0"),
        ("merge", "v.keys", '{"k2":"two","k0":"last"}'),
        ("append", "v.list", json.dumps(value["list"][0])),
        ("increment", "v.list.-1.n", "10"),
    )
    run.append("v.list", json.dumps(value["list"][1]))
    run.apply(("delete", "v.list.0"), ("increment", "v.list.4.n", "20"), ("increment", "v.keys.k1"))
    want = json.loads(run.get("v"))
    assert list(want["keys"].items())[:2] + list(want["keys"].items())[-1:] == [
        ("k1", 3),
        ("k2", "two"),
        ("k0", "last"),
    ]
    assert [each["n"] for each in want["list"]] == [1, 2, 3, 10, 21]


def test_a_large_merge_at_a_path_is_finished_later_and_can_be_undone(run):
    run.set("v.in.keys", json.dumps({f"k{n}": 0 for n in range(0, 20_000, 2)}))
    before = run.get("v")
    run.merge("v.in.keys", json.dumps({f"k{n}": 1 for n in range(20_000)}))
    assert sum(json.loads(run.get("v.in.keys")).values()) == 20_000
    assert run.get("v", at_revision=1) == before


def test_a_call_that_would_block_redis_for_long_is_refused_whole(run):
    merge = ("merge", "v", json.dumps({f"k{n}": 1 for n in range(100_000)}))
    assert reason_of(run.apply, merge, ("set", "v.done", "true")) == "LIMIT_EXCEEDED"
    assert run.get("v") is None


def test_a_thousand_edits_all_over_a_large_variable_fit_one_call(run):
    for first in range(0, 80_000, 20_000):
        run.merge("v.orders", json.dumps({f"o{n}": {"n": 0, "note": "x" * 60} for n in range(first, first + 20_000)}))
    chosen = random.Random(1).sample(range(80_000), 1000)
    assert {each.value_json for each in run.apply(*[("increment", f"v.orders.o{n}.n") for n in chosen]).results} == {
        "1"
    }


def test_placeholders_that_are_filled_in_one_by_one_keep_their_values(run):
    run.set("results", json.dumps([None] * 2000))
    want = [{"n": n, "text": "é" * (n % 400)} for n in range(2000)]
    for first in (0, 1000):
        run.apply(*[("set", f"results.{n}", json.dumps(want[n])) for n in range(first, first + 1000)])
    run.apply(*[("increment", f"results.{n}.n", "0") for n in range(0, 2000, 7)])
    assert json.loads(run.get("results")) == want


def test_a_large_variable_is_read_at_one_revision_while_it_is_edited_all_over(start_redis, start_sidecar, execution):
    redis = start_redis()
    run = Run(start_sidecar("--max-history-bytes", "20000", redis_url=redis.url).stub, execution)
    for _ in range(3):
        run.apply(("extend", "accounts", json.dumps([{"balance": 0, "pad": "x" * 300}] * 5000)))
    reading = True

    def transfer(rng):
        while reading:
            run.apply(*[("increment", f"accounts.{rng.randrange(15_000)}.balance", by) for by in ("1", "-1")])

    with ThreadPoolExecutor() as pool:
        writers = [pool.submit(transfer, random.Random(seed)) for seed in range(2)]
        try:
            reads = [joined(run.pages("accounts"))[0] for _ in range(4)]
        finally:
            reading = False
    assert [each.result() for each in writers] == [None, None]
    assert [sum(each["balance"] for each in json.loads(text)) for _, _, text, _ in reads] == [0] * 4
    assert len({revision for *_, revision in reads}) > 1
    run.delete("accounts")
    assert run.get("accounts") is None
    assert faults_in(redis.client) == []
    assert redis.client.hlen(run.values_key) == 0


def test_a_queue_that_is_used_for_long_stays_small(start_redis, start_sidecar, execution):
    redis = start_redis()
    run = Run(start_sidecar("--max-history-bytes", "50000", redis_url=redis.url).stub, execution)
    for first in range(0, 30_000, 100):
        batch = json.dumps([{"job": n, "pad": "x" * 100} for n in range(first, first + 100)])
        run.apply(("extend", "agent.messages", batch), ("trim", "agent.messages", "1000"))
    assert run.get("agent.messages.0.job") == "29000"
    assert sum(redis.client.memory_usage(key, samples=0) for key in run.redis_keys) < 500_000
    assert faults_in(redis.client) == []


def test_edits_and_reads_of_one_batch_each_see_their_own_revision(start_redis, start_sidecar, open_pipeline, execution):
    """Edits that keep a size share nodes within a batch. That must not show in a read or a refusal between them."""
    redis = start_redis()
    run, rng = Run(start_sidecar(redis_url=redis.url).stub, execution), random.Random(1)
    rows = {f"r{n}": {"n": 100, "pad": "x" * 300} for n in range(1000)}
    run.merge("book.rows", json.dumps(rows))
    calls, expected, context = [], [], {"execution": execution}
    for _ in range(40):
        key, kind = f"r{rng.randrange(3)}", rng.choice(["edit", "edit", "edit", "grow", "refused", "read"])
        edit = {"operation": "OPERATION_INCREMENT", "variable": {"name": f"book.rows.{key}.n"}}
        grow = {"variable": {"name": f"book.rows.{key}.pad"}, "value": {"json": f'"{"y" * rng.randrange(300, 400)}"'}}
        refused = {"operation": "OPERATION_INCREMENT", "variable": {"name": "book"}}
        mutations = {"edit": [edit], "grow": [edit, grow], "refused": [edit, grow, refused]}.get(kind)
        read = {"read": {"context": context, "names": ["book.rows"]}}
        calls.append({"apply": {"context": context, "mutations": mutations}} if mutations else read)
        rows[key]["n"] += kind in ("edit", "grow")
        if kind == "grow":
            rows[key]["pad"] = json.loads(grow["value"]["json"])
        if kind == "read":
            expected.append(json.loads(json.dumps(rows)))

    replies = open_pipeline(stub=run.stub).exchange(*[{"sequence": n, **call} for n, call in enumerate(calls, 1)])

    assert [json.loads(each.read.variables[0].value_json) for each in replies if each.HasField("read")] == expected
    assert json.loads(run.get("book.rows")) == rows
    assert faults_in(redis.client) == []
