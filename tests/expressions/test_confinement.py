import asyncio
import json
import math
import os
import re
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest

from runvars_sidecar.expressions.inputs import Kind, Source
from runvars_sidecar.expressions.messages import Analyse
from runvars_sidecar.expressions.pool import Pool
from runvars_sidecar.model.limits import Limits
from tests.expressions.caller import Caller, refusal
from tests.harness.processes import wait_until

pytestmark = pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="looks at processes in /proc")

ENDLESS = "last(repeat(1))"
IN_A_CHILD = "range(2) | sum"


def children_of(pid):
    return {int(child) for task in Path(f"/proc/{pid}/task").glob("*/children") for child in task.read_text().split()}


def status_of(pid):
    """The letter for a process's state, which is Z once it has ended."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]
    except OSError:
        return "Z"


@pytest.mark.parametrize(
    ("kind", "source", "setting"),
    [
        ("jq_json", json.dumps("${ " + ENDLESS + " }"), "SECONDS"),
        ("jq_json", json.dumps('${ "x" | until(false; . + .) }'), "BYTES"),
        ("jq_json", json.dumps('${ "x" * 1e10 }'), "BYTES"),
        ("expression", "('x' * 20000) | replace('x', 'y' * 20000)", "BYTES"),
        ("expression", "range(10 ** 9) | sum", "BYTES"),
        ("expression", "'%999999999s' | format(1)", "BYTES"),
        (
            "text_template",
            "{% for a in range(9999) %}{% for b in range(9999) if false %}{% endfor %}{% endfor %}",
            "SECONDS",
        ),
    ],
)
def test_an_endless_or_huge_evaluation_is_refused_and_the_next_one_works(run, kind, source, setting):
    refused = refusal(run.evaluate, kind, source)
    assert refused.reason == "LIMIT_EXCEEDED"
    assert f"RUNVARS_MAX_EVALUATION_{setting}" in refused.message
    assert run.evaluate("expression", IN_A_CHILD) == "1"


def test_other_executions_carry_on_beside_many_endless_evaluations(start_sidecar):
    sidecar = start_sidecar("--max-evaluation-seconds", "600")
    other = Caller(sidecar.stub, "other")
    with ThreadPoolExecutor(8) as threads:
        try:
            endless = [threads.submit(Caller(sidecar.stub, f"endless-{n}").jq, ENDLESS) for n in range(8)]
            wait_until(lambda: len(children_of(sidecar.process.pid)) >= 2, "the endless ones to start")
            for n in range(20):
                assert other.set("x", {"expression": f"{n} + 1"}).value_json == other.jq("$data.x | abs") == str(n + 1)
            assert not any(each.done() for each in endless)
            children = children_of(sidecar.process.pid)
            assert sum(status_of(child) != "Z" for child in children) <= 4
        finally:
            sidecar.kill()
            sidecar.stub.channel.close()
    wait_until(lambda: all(status_of(child) == "Z" for child in children), "the children to die with the sidecar")


def test_an_evaluation_stops_when_its_callers_time_runs_out(start_sidecar):
    run = Caller(start_sidecar("--max-evaluation-seconds", "600").stub, "impatient")
    endless = {"jq_json": json.dumps("${ " + ENDLESS + " }")}
    assert refusal(run.call, "Set", variable={"name": "x"}, value=endless, timeout=0.5).reason == "DEADLINE_EXCEEDED"
    assert run.set("x", {"expression": "1 + 1"}).revision == 1


def test_a_variable_too_large_to_parse_still_has_a_length_and_ends(start_sidecar):
    run = Caller(start_sidecar("--max-evaluation-bytes", str(32 * 2**20)).stub, "large")
    run.set("big", json.dumps([[{"a": {}}] * 100] * 1500))
    assert refusal(run.evaluate, "expression", "vars.big | list").reason == "LIMIT_EXCEEDED"
    assert (
        run.evaluate("expression", "[len(vars.big), vars.big | length, vars.big | last | first]")
        == '[1500,1500,{"a":{}}]'
    )


def test_a_row_that_passes_a_limit_fails_alone(run):
    program = f'${{ if . == 1 then {ENDLESS} elif . == 3 then "x" * 3000000 else . end }}'
    reply = run.define("x", {"jq_json": json.dumps(program)}, {str(n): n for n in range(5)})
    assert [(row.index, row.value_json) for row in reply.rows] == [(0, "0"), (2, "2"), (4, "4")]
    endless, large = reply.errors
    assert (endless.key, large.key) == ("1", "3")
    assert "RUNVARS_MAX_EVALUATION_SECONDS" in endless.message
    assert "RUNVARS_MAX_VALUE_BYTES" in large.message
    assert refusal(run.define, "y", "'x' * 3000000").reason == "LIMIT_EXCEEDED"


def test_a_define_has_a_time_limit_for_all_its_rows(start_sidecar):
    run = Caller(start_sidecar("--max-evaluation-seconds", "0.1").stub, "rows")
    rows = {str(n): n for n in range(1000)}
    for program in (f"if . < 3 then . else {ENDLESS} end", "last(range(100000))"):
        refused = refusal(run.define, "x", {"jq_json": json.dumps(f"${{ {program} }}")}, rows)
        assert refused.reason == "LIMIT_EXCEEDED"
        assert "RUNVARS_MAX_EVALUATION_SECONDS" in refused.message
    assert run.variables(scope=["0"]) == {}


def test_a_child_starts_on_first_need_with_no_environment_and_no_files(start_sidecar):
    sidecar = start_sidecar(env={"SECRET": "hunter2"})
    run, pid = Caller(sidecar.stub, "confined"), sidecar.process.pid
    assert run.evaluate("template", "a {{ data.b + 1 }}", data_json='{"b":1}') == '"a 2"'
    assert run.jq("{a: [$data.b // 1]}") == '{"a":[1]}'
    assert children_of(pid) == set()
    assert run.jq("[env, $ENV, $env]") == "[{},{},{}]"
    assert run.evaluate("expression", IN_A_CHILD) == "1"
    (child,) = children_of(pid)
    assert Path(f"/proc/{child}/environ").read_bytes() == b""
    assert re.search(r"Max open files +0 +0 ", Path(f"/proc/{child}/limits").read_text())
    assert os.getpriority(os.PRIO_PROCESS, child) == os.getpriority(os.PRIO_PROCESS, pid)
    assert not re.search(r"/jq\.", Path(f"/proc/{pid}/maps").read_text())

    os.kill(child, signal.SIGKILL)
    wait_until(lambda: status_of(child) == "Z")
    assert run.evaluate("expression", IN_A_CHILD) == "1"
    (child,) = children_of(pid)
    assert sidecar.stop() == 0
    assert status_of(child) == "Z"


def test_an_idle_child_retires():
    async def use_once():
        pool, before = Pool(Limits(), idle_seconds=0.01), children_of(os.getpid())
        asked = asyncio.create_task(
            pool.ask(SimpleNamespace(execution="e", deadline=math.inf), Analyse((Source(Kind.EXPRESSION, "1"),)), 0)
        )
        await asyncio.sleep(0)
        (child,) = children_of(os.getpid()) - before
        await asked
        await asyncio.to_thread(wait_until, lambda: status_of(child) == "Z", "the child to retire")
        await pool.close()

    asyncio.run(use_once())
