"""Large values are kept once, shared where they differ a little, counted, and dropped oldest first."""

import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.core.pipeline import outcome
from tests.core.run import Run, joined
from tests.harness.audit import faults_in
from tests.harness.stub import Refused, reason_of

KIB, MIB = 1024, 1024 * 1024


def noise(size, seed):
    """A JSON string of this many bytes that shares nothing with another."""
    return json.dumps(random.Random(seed).randbytes(size).hex()[: size - 2])


@pytest.fixture
def own(start_redis, start_sidecar, execution):
    """Starts a run on a sidecar with the given flags and a Redis of its own, whose books must balance at the end."""
    redis = start_redis()

    def start(*flags):
        return Run(start_sidecar(*flags, redis_url=redis.url).stub, execution)

    start.held = lambda run: sum(redis.client.memory_usage(key, samples=0) or 0 for key in run.redis_keys)
    start.redis = redis
    yield start
    assert faults_in(redis.client) == []


def task(run, key, program, **jq):
    return run.call("RunTask", set_json=json.dumps(program), idempotency_key=key, jq=jq)


def evaluated_set(run, value, **context):
    return run.call("Set", variable={"name": "x"}, value={"template": "{{ data }}"}, data_json=value, **context)


def test_a_list_that_a_task_accumulates_is_shared_by_all_its_results(own):
    run, items = own("--max-history-bytes", "256KiB"), [noise(1000, n) for n in range(250)]
    run.set("acc", "[]")
    for n, item in enumerate(items):
        task(run, f"pass-{n}", {"acc": "${ $data.acc + [$item] }"}, bindings_json={"item": item})
    assert own.held(run) < 3 * MIB  # The results alone are 30 MB.
    run.delete("acc")
    again = task(run, "pass-99", {"acc": "${ $data.acc + [$item] }"}, bindings_json={"item": items[99]})
    assert (again.replayed, again.result_json) == (True, f'{{"acc":[{",".join(items[:100])}]}}')


def test_keyed_updates_of_one_field_share_the_rest_of_the_object(own):
    run = own()
    run.set("order", json.dumps({"step": 0} | {f"line{n}": noise(500, n) for n in range(1000)}))
    for n in range(16):
        task(run, str(n), {"order": "${ $data.order | .step += 1 }"})
    assert own.held(run) < 2 * MIB  # The results alone are 8 MB.
    assert [run.get("order.step", at_revision=revision) for revision in (1, 9, 17)] == ["0", "8", "16"]


def test_results_that_short_lived_clients_may_ask_for_again_are_bounded_and_counted(own, open_pipeline):
    run, pipelines = own(), []

    def call(n):
        context = {"execution": run.id, "data_json": noise(MIB, n)}
        return {
            "sequence": 1,
            "set": {"context": context, "variable": {"name": "x"}, "value": {"template": "{{ data }}"}},
        }

    for n in range(40):
        pipelines.append(open_pipeline(stub=run.stub))
        pipelines[-1].exchange(call(n))
    described = run.describe()
    assert 0.75 * own.held(run) < described.size_bytes <= described.size_bytes + described.history_bytes < 20 * MIB
    # These resends evaluate to something else, as one that makes a UUID would.
    assert pipelines[-2].exchange(call(0))[0].set.result.value_json == noise(MIB, 38)
    assert outcome(pipelines[0].exchange(call(1))[0]) == "OUTCOME_UNKNOWN"
    assert run.describe().revision == 40


def test_a_key_outlasts_its_result_and_its_replay_then_says_so(own):
    run = own("--max-execution-bytes", "1MiB", "--max-history-bytes", "256KiB")
    for n in range(30):
        evaluated_set(run, noise(100_000, n), idempotency_key=str(n))
    assert run.describe().size_bytes <= MIB
    repeat = {"first_wins": True, "value": "0"}
    assert evaluated_set(run, idempotency_key="25", **repeat).result.value_json == noise(100_000, 25)
    with pytest.raises(Refused) as refused:
        evaluated_set(run, idempotency_key="3", **repeat)
    assert (refused.value.reason, "revision 4" in refused.value.message) == ("RESULT_TRIMMED", True)
    assert reason_of(run.set, "x", "0", idempotency_key="3", first_wins=True) == "RESULT_TRIMMED"
    assert (run.describe().revision, run.get("x")) == (30, noise(100_000, 29))


def test_results_make_way_for_variables(own):
    run = own("--max-execution-bytes", "1MiB")
    for n in range(9):
        evaluated_set(run, noise(100_000, n), idempotency_key=str(n))
    run.set("y", noise(900_000, 0))
    assert run.describe().size_bytes <= MIB


@pytest.mark.parametrize(
    "write",
    [
        lambda run, n: run.set("x", noise(100_000, n), node=str(n)),
        lambda run, n: run.merge("x", f'{{"k":{noise(100_000, n)}}}', node=str(n)),
        lambda run, n: run.merge("x", json.dumps({f"k{i}": noise(1000, n) for i in range(100)}), node=str(n)),
        lambda run, n: run.apply(*[("set", f"x{i or ''}", noise(1000, n)) for i in range(100)], node=str(n)),
    ],
    ids=["set", "merge of one member", "merge of many", "apply"],
)
def test_who_changed_what_outlasts_the_large_old_values(own, write):
    run = own("--max-history-bytes", "1MiB")
    for n in range(45):
        write(run, n)
    events = run.history()
    assert [(event.node, event.changes[0].name) for event in events] == [(str(n), "x") for n in range(45)]
    assert (events[5].values_omitted, events[5].changes[0].value_json, events[-1].values_omitted) == (True, "", False)
    assert reason_of(run.get, "x", at_revision=5) == "HISTORY_TRIMMED"
    assert json.loads(run.get("x", at_revision=44)) == json.loads(events[-2].changes[0].value_json)
    assert own.held(run) < 2.5 * MIB
    assert MIB / 2 < run.describe().history_bytes < 2 * MIB


def test_a_read_of_the_present_succeeds_however_much_is_written_between_its_pages(own):
    reader, writer = own("--max-history-bytes", "64KiB"), own("--max-history-bytes", "64KiB")
    for first in range(0, 21_000, 1000):
        writer.apply(*[("set", f"v{i:05}", str(i)) for i in range(first, first + 1000)])
    writer.apply(*[("set", f"v{i}", "1") for i in range(1000)], scope=["rows"], local=True)
    writer.set("one-more", "1", scope=["rows"], local=True)
    writer.set("w-whole", noise(MIB, 0))
    writer.merge("w-merged", json.dumps({f"k{i}": i for i in range(3000)} | {"large": noise(MIB // 2, 0)}))
    want, pages = writer.read(include_descendants=True), []
    for page in reader.pages(include_descendants=True):
        pages.append(page)
        for n in range(2):
            writer.set("w-whole", noise(MIB, f"{len(pages)} {n}"))
            writer.merge("w-merged", json.dumps({f"k{i}": -n for i in range(3000)} | {"large": noise(MIB // 2, n + 1)}))
            writer.apply(*[("increment", f"v{i:05}") for i in range(20_000, 21_000)])
        writer.call("CloseScope", scope=["rows"])
    assert len(pages) > 2
    assert joined(pages) == want
    writer.increment("n")
    assert own.held(writer) < 6 * MIB


def test_a_read_succeeds_while_another_sidecar_drops_each_old_value_at_once(own):
    reader, writer = own("--max-history-bytes", "1"), own("--max-history-bytes", "1")
    values = [noise(200_000, n) for n in range(5)]
    writer.set("x", values[0])
    with ThreadPoolExecutor(4) as pool:
        writes = [pool.submit(writer.set, "x", values[n % 5]) for n in range(200)]
        while not writes[-1].done():
            assert reader.get("x") in values
            assert reader.read()[0][2] in values
            assert reader.call("Evaluate", value={"expression": "len(vars.x)"}).value_json == "199998"
    assert sorted(write.result().result.revision for write in writes) == list(range(2, 202))


def test_a_call_that_is_refused_or_repeated_leaves_none_of_its_pieces(own):
    run, value = own(), noise(50_000, 0)
    assert reason_of(run.set, "x", value, if_revision=7) == "REVISION_MISMATCH"
    assert own.redis.client.keys() == []
    run.set("x", value, idempotency_key="k")
    held = own.redis.client.hlen(run.values_key)
    own.redis.client.script_flush()
    assert run.set("x", value, idempotency_key="k").result.replayed
    assert reason_of(run.append, "x", value) == "TYPE_MISMATCH"
    assert own.redis.client.hlen(run.values_key) == held
    run.record("completed")
    assert reason_of(run.set, "x", value) == "EXECUTION_COMPLETED"
    assert not own.redis.client.exists(run.values_key)


def test_a_piece_that_is_freed_and_uploaded_again_in_one_batch_stays(own, open_pipeline):
    run = own("--max-history-bytes", "1", "--max-execution-bytes", "30000")
    context, value = {"execution": run.id}, noise(20_000, 0)
    evaluated_set(run, value, idempotency_key="first")
    again = {"context": context | {"data_json": value}, "variable": {"name": "x"}, "value": {"template": "{{ data }}"}}
    open_pipeline(stub=run.stub).exchange(
        {"sequence": 1, "set": {"context": context, "variable": {"name": "x"}, "value": {"json": noise(25_000, 1)}}},
        {"sequence": 2, "close_scope": {"context": context | {"scope": ["saves"]}}},
        {"sequence": 3, "set": again},
    )
    assert own().get("x") == value


def test_no_kind_of_read_rewrites_what_is_stored(own):
    run = own()
    run.set("l", json.dumps(list(range(20_000))))
    run.set("o", json.dumps({f"k{i}": i for i in range(5000)}))

    def stored():
        return [own.redis.client.dump(key) for key in run.redis_keys]

    before = stored()
    assert (run.get("l.7", peek=True), run.get("l", offset=3, limit=2, peek=True)) == ("7", "[3,4]")
    assert (run.get("o.k9", peek=True), run.get("l.7", peek=True, at_revision=1)) == ("9", "7")
    run.read(peek=True), run.history(), run.describe()
    assert stored() == before


def test_a_value_that_redis_has_lost_is_never_taken_for_absent(own):
    writer, reader = own(), own()
    writer.set("x", json.dumps([noise(50_000, 0)]))
    writer.merge("o", json.dumps({f"k{i}": i for i in range(300)}))
    own.redis.client.delete(writer.values_key)
    for call in (reader.get, lambda name: reader.call("Evaluate", value={"expression": f"vars.{name}"})):
        assert reason_of(call, "x") == reason_of(call, "o") == "STATE_LOST"
    assert reason_of(reader.append, "x", "1") == reason_of(reader.merge, "o", '{"k1":0}') == "STATE_LOST"
    assert reader.stub.DeleteExecution(execution=reader.id).existed


def test_all_that_a_completed_run_holds_goes_with_its_history(own):
    run = own("--max-history-bytes", "300KiB")
    for n in range(5):
        evaluated_set(run, noise(100_000, n), idempotency_key=str(n))
        run.set(f"y{n}", noise(100_000, -n))
        run.apply(*[("append", f"l{n}", noise(200, i)) for i in range(500)])
    size = run.describe().size_bytes
    assert run.record("completed", keep_history={"seconds": 60}).execution.size_bytes == size
    assert [event.revision for event in run.history()] == list(range(1, 17))
    assert all(0 < own.redis.client.pttl(key) <= 60_000 for key in run.redis_keys[:-1])
    assert (run.get("y4", peek=True, at_revision=15), reason_of(run.get, "x")) == (
        noise(100_000, -4),
        "EXECUTION_COMPLETED",
    )


def test_appends_that_are_too_costly_for_one_script_still_make_one_revision(own):
    run, names, elements = own(), [f"l{n}" for n in range(300)], [noise(250, n) for n in range(126)]
    for first in range(0, 300, 50):
        run.apply(
            *[
                each
                for name in names[first : first + 50]
                for each in (("set", name, f"[{','.join(elements[1:])}]"), ("append", name, elements[0]))
            ]
        )
    large, before = noise(5000, 0), run.read()
    results = run.apply(
        *[("append", name, each) for each in ("1", large, "3") for name in names], ("delete", "l299")
    ).results
    assert [result.length for result in results] == [127] * 300 + [128] * 300 + [129] * 300 + [0]
    assert {value for _, _, value, _ in run.read()} == {f"[{','.join([*elements[1:], elements[0], '1', large, '3'])}]"}
    assert run.read(at_revision=6) == before


def test_a_value_that_is_no_longer_utf8_in_redis_is_never_sent_even_from_the_cache(start_sidecar, redis_server, run):
    run.set("v", noise(100 * KIB, 1))
    ((piece, data),) = [each for each in redis_server.client.hgetall(run.values_key).items() if len(each[1]) > KIB]
    redis_server.client.hset(run.values_key, piece, data[:5] + b"\xff" + data[6:])
    reader = Run(start_sidecar().stub, run.id)
    for _ in range(3):
        assert reason_of(reader.get, "v") == "INTERNAL"
