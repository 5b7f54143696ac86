import json
import re
import signal

import pytest
from rich.cells import cell_len

from runvars import Client, Mutation

TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"
HOSTILE = "[red]x[/red]\x1b]0;title\x07\x9b2J\u202e\u2066\r\n\t"


@pytest.fixture
def order(cli, stub, execution):
    """An execution at revision 6."""
    cli("start", execution, "--workflow", execution)
    cli("increment", execution, "total", "9007199254740993", "--node", "price", "--caller", "worker-1")
    cli("set", execution, "user", '{"plan": "free", "tags": ["a"]}')
    cli("set", execution, "tax", "1.10", "--scope", "rows/17", "--local")
    cli("merge", execution, "user", '{"plan": "pro"}')
    stub.Set(
        context={"execution": execution, "node": "refund", "caller": "worker-2"},
        variable={"name": "total"},
        value={"json": "-5.00"},
        metadata=[("traceparent", f"00-{TRACE}-00f067aa0ba902b7-01")],
    )
    return execution


def test_history_names_the_step_that_overwrote_a_value(cli, order):
    first, second = cli.records("history", order, "total")
    assert first[2:9] == ["increment", "", "total", "", "9007199254740993", "price", "worker-1"]
    assert second[2:] == ["set", "", "total", "9007199254740993", "-5.00", "refund", "worker-2", TRACE]
    shown = cli.screen("history", order, "total", columns=160).splitlines()[-1]
    assert re.search(f"^6 .* refund +worker-2 +{TRACE} +total +9007199254740993 → -5.00$", shown)
    assert '"value":-5.00,"previous":9007199254740993' in cli("history", order, "--last", 1, "--json")


def test_history_is_narrowed_and_linked(cli, order):
    def revisions(*args):
        return [int(record[0]) for record in cli.records("history", order, *args)]

    assert revisions() == [1, 2, 3, 4, 5, 6]
    assert revisions("--last", 2) == revisions("--after", 4) == [5, 6]
    assert (revisions("--scope", "rows"), revisions("--node", "price"), revisions("nope")) == ([4], [2], [])
    link = cli.records("history", order, RUNVARS_TRACE_URL="http://viewer/{trace_id}?run={execution}")[-1][-1]
    assert link == f"http://viewer/{TRACE}?run={order}"
    assert cli.result("history", order, "--trace-url", "http://viewer/").exit_code == 2


def test_history_of_a_name_leaves_out_the_rest_of_its_event(cli, sidecar, execution):
    with Client(sidecar.address) as client:
        client.execution(execution).apply([Mutation.set("a", 1), Mutation.set("b", 2)])
    assert [record[4] for record in cli.records("history", execution, "b")] == ["b"]


def test_history_says_when_events_are_gone(cli, start_sidecar, execution):
    cli.address = start_sidecar("--max-history-bytes", "16KiB").address
    for _ in range(30):
        cli("set", execution, "v", "x" * 1000)
    trimmed = cli.result("history", execution)
    assert f"before revision {trimmed.stdout.split()[0]} " in trimmed.stderr
    cli("complete", execution)
    assert "--keep-history" in cli.result("history", execution).stderr


def test_show_gives_the_state_and_every_scope_now_or_earlier(cli, order):
    records = cli.records("show", order)
    assert ["state", "RUNNING"] in records
    assert records[-3:] == [
        ["", "total", "6", "-5.00"],
        ["", "user", "5", '{"plan":"pro","tags":["a"]}'],
        ["rows/17", "tax", "4", "1.10"],
    ]
    assert cli.screen("show", order).splitlines()[-3:] == ["└─ rows/", "   └─ 17/", "      └─ tax  1.10  @4"]
    assert [it["name"] for it in cli.json("show", order, "--scope", "rows")["variables"]] == ["tax"]
    cli("complete", order, "--keep-history", "1h")
    assert cli.json("show", order)["variables"] == []
    assert cli.records("show", order, "--at", 2)[-1] == ["", "total", "2", "9007199254740993"]


def test_diff_goes_down_to_keys(cli, order):
    assert cli.records("diff", order, 3) == [
        ["~", "", "total", "9007199254740993", "-5.00"],
        ["~", "", "user.plan", '"free"', '"pro"'],
        ["+", "rows/17", "tax", "", "1.10"],
    ]
    assert cli.screen("diff", order, 4, 3) == "- rows/17 tax  1.10"
    assert cli.json("diff", order, 4, 5)["differences"] == [
        {"scope": [], "name": "user", "path": ["plan"], "before": "free", "after": "pro"}
    ]
    assert cli.failure("diff", "no-such-run", 0) == (3, "EXECUTION_NOT_FOUND")


def test_ls_filters_by_state_workflow_and_age(cli, order):
    cli("start", f"{order}-2", "--workflow", order)
    cli("fail", f"{order}-2")

    def ids(*args):
        return [record[0] for record in cli.records("ls", "--workflow", order, *args)]

    assert ids() == ids("--since", "1h") == [f"{order}-2", order]
    assert ids("--state", "failed") == ids("--limit", 1) == [f"{order}-2"]
    assert ids("--idle", "1h") == []
    assert cli.json("ls", "--workflow", order, "--state", "running")["revision"] == 6
    assert cli.screen("ls", "--workflow", order).split()[:2] == ["ID", "STATE"]


def test_looking_does_not_keep_an_execution_alive(cli, stub, order):
    def left():
        return stub.GetExecution(execution=order).execution.expires_in.ToMilliseconds()

    for args in (["show"], ["history"], ["diff", 1], ["get", "--peek"], ["get", "--at", 2]):
        before = left()
        cli(args[0], order, *args[1:])
        assert left() <= before


def test_users_text_is_shown_and_not_obeyed(cli, execution):
    run, name = execution + HOSTILE, "[bold]\u202ename"
    marked = ["--node", HOSTILE, "--caller", HOSTILE]
    cli("start", run, "--workflow", run, *marked)
    cli("set", run, name, json.dumps({HOSTILE: 1}), "--scope", json.dumps([HOSTILE]), "--local", *marked)
    cli("set", run, name, json.dumps(HOSTILE, ensure_ascii=False))
    cli("fail", run, "--reason", HOSTILE)
    for args in (["show", run], ["history", run], ["diff", run, 0], ["ls", "--workflow", run], ["get", run]):
        coloured = re.sub(r"\x1b\[[0-9]+m", "", cli.screen(*args, columns=400, colour=True))
        for output in (coloured, cli(*args), cli(*args, "--json")):
            assert re.sub("[\n\t]", "", output).isprintable()
            assert "[red]x[/red]\\u001b" in output
    assert {len(record) for record in cli.records("history", run)} == {10}
    assert cli.json("get", run, name)["variables"][0]["value"] == HOSTILE


def test_long_values_fit_the_terminal_but_keep_what_changed(cli, execution):
    cli("set", execution, "doc", json.dumps({"text": "漢" * 200, "n": 1}))
    cli("set", execution, "doc", json.dumps({"text": "漢" * 200, "n": 2}))
    for args in (["show"], ["history"], ["diff", 0]):
        assert max(map(cell_len, cli.screen(args[0], execution, *args[1:], columns=80).splitlines())) <= 80
    assert cli.screen("history", execution).endswith("doc.n  1 → 2")
    cli("set", execution, "doc", "9" * 200)
    assert "9" * 200 in cli.screen("show", execution)
    assert "\\u6f22" * 200 in cli.screen("history", execution, "--full")


def test_watch_prints_each_event_as_it_comes_and_ends_with_the_run(cli, execution):
    with cli.spawn("watch", execution, "--after", "0", "--json") as watching:
        for total in (1, 2):
            cli("increment", execution, "n")
            assert json.loads(watching.stdout.readline())["changes"][0]["total"] == total
        cli("complete", execution)
        printed, errors = watching.communicate()
    assert (json.loads(printed)["lifecycle"], errors, watching.returncode) == ("COMPLETED", "", 0)


def test_ctrl_c_ends_a_watch_quietly(cli, order):
    with cli.spawn("watch", order, "--after", "5") as watching:
        watching.stdout.readline()
        watching.send_signal(signal.SIGINT)
        assert (watching.communicate(), watching.returncode) == (("", ""), 130)


def test_a_closed_pipe_ends_history_quietly(cli, order):
    with cli.spawn("history", order) as printing:
        printing.stdout.close()
        assert (printing.stderr.read(), printing.wait()) == ("", 141)
