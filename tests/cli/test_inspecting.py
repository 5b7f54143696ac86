import json
import random
import re
import signal
from itertools import pairwise

import pytest
from rich.cells import cell_len

from runvars import Client, Execution, Mutation
from tests.harness.processes import wait_until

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
    assert second[2:] == ["set", "", "total", "9007199254740993", "-5.00", "refund", "worker-2", TRACE, *[""] * 6]
    shown = cli.screen("history", order, "total", columns=160).splitlines()[-1]
    assert re.search(f"^6 .* refund +worker-2 +{TRACE} +total +9007199254740993 → -5.00$", shown)
    assert '"value":-5.00,"previous":9007199254740993' in cli("history", order, "--last", 1, "--json")


def test_history_is_narrowed_and_linked(cli, order):
    def revisions(*args):
        return [int(record[0]) for record in cli.records("history", order, *args)]

    assert revisions() == [1, 2, 3, 4, 5, 6]
    assert revisions("--last", 2) == revisions("--after", 4) == [5, 6]
    assert (revisions("--scope", "rows"), revisions("--node", "price"), revisions("nope")) == ([4], [2], [])
    link = cli.records("history", order, RUNVARS_TRACE_URL="http://viewer/{trace_id}?run={execution}")[-1][9]
    assert link == f"http://viewer/{TRACE}?run={order}"
    assert cli.result("history", order, "--trace-url", "http://viewer/").exit_code == 2


def test_history_and_watch_tell_which_row_changed_a_shared_counter(cli, execution):
    cli("increment", execution, "revenue", 1, "--node", "book")
    for row in (17, 170, 17):
        cli("increment", execution, "revenue", row, "--scope", f"rows/{row}", "--node", "book")
    cli("complete", execution, "--keep-history", "1h")
    for command in ("history", "watch"):
        asked = (command, execution, "revenue", "--after", 0, "--operation", "increment")
        found = cli.records(*asked, "--scope", "rows/17")
        assert [(it[0], it[3], it[10]) for it in found] == [("2", "", "rows/17"), ("4", "", "rows/17")]
        scopes = [json.loads(line).get("scope") for line in cli(*asked, "--json").splitlines()]
        assert scopes == [None, ["rows", "17"], ["rows", "170"], ["rows", "17"]]
        assert re.findall(r"book( @\S+)?", cli.screen(*asked)) == ["", " @rows/17", " @rows/170", " @rows/17"]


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
    assert cli.records("show", order)[-3:] == records[-3:]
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

    # A renewal grants up to 5 s extra. Until those have passed, another renewal would change nothing.
    at_first = left()
    wait_until(lambda: left() < at_first, "the lifetime to start running down")
    for args in (["show"], ["history"], ["diff", 1], ["get", "--peek"], ["get", "--at", 2]):
        before = left()
        cli(args[0], order, *args[1:])
        assert left() <= before


def test_users_text_is_shown_and_not_obeyed(cli, execution):
    run, name = execution + HOSTILE, "[bold]\u202ename"
    marked = ["--node", HOSTILE, "--caller", HOSTILE, "--reason", HOSTILE]
    cli("start", run, "--workflow", run, "--label", "who=\u202e[red]", "--input", json.dumps(HOSTILE), *marked)
    cli(
        "set",
        run,
        name,
        json.dumps({HOSTILE: 1}),
        "--scope",
        json.dumps([HOSTILE]),
        "--local",
        "--key",
        HOSTILE,
        *marked,
    )
    cli("set", run, name, json.dumps(HOSTILE, ensure_ascii=False))
    cli("fail", run, "--reason", HOSTILE)
    cli("fork", run, execution)
    looks = [[command, it] for command in ("show", "history", "get") for it in (run, execution)]
    for args in (*looks, ["diff", run, 0], ["ls", "--workflow", run]):
        coloured = re.sub(r"\x1b\[[0-9]+m", "", cli.screen(*args, columns=400, colour=True))
        for output in (coloured, cli(*args), cli(*args, "--json")):
            assert re.sub("[\n\t]", "", output).isprintable()
            assert "[red]x[/red]\\u001b" in output
    assert {len(record) for record in cli.records("history", run)} == {16}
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


@pytest.fixture
def many_rows(sidecar, execution):
    """Revision 1 gives 40 rows a variable. Each row then adds to `total`, except row 30, which sets it."""
    with Client(sidecar.address) as client:
        rows = client.execution(execution).scope("rows")
        rows.node("price").define_per_row("cents", 5, list(range(40)), key=str)
        for row in range(40):
            rows.scope(row).mutate(Mutation.set("total", 0) if row == 30 else Mutation.increment("total"))
    return execution


def test_a_terminal_gets_the_start_of_many_rows_and_a_pipe_gets_them_all(cli, many_rows):
    for command in (["show", many_rows], ["history", many_rows, "cents"]):
        shown = cli.screen(*command)
        assert (shown.count("cents"), "30 more" in shown) == (10, True)
        for whole in (cli.screen(*command, "--full"), cli(*command), cli(*command, "--json")):
            assert whole.count("cents") == 40


def test_history_finds_the_one_set_among_a_counters_increments(cli, many_rows):
    def revisions(*args):
        return [int(record[0]) for record in cli.records("history", many_rows, "total", *args)]

    assert revisions("--operation", "set") == revisions("--operation", "set", "--last", 1) == [32]
    assert revisions("--after", 30, "--first", 3) == [31, 32, 33]
    assert revisions("--after", 30, "--first", 2, "--operation", "increment", "--operation", "delete") == [31, 33]
    assert cli.result("history", many_rows, "--first", 1, "--last", 1).exit_code == 2


def test_diff_of_near_revisions_does_not_read_the_other_rows(cli, many_rows, monkeypatch):
    read, fetched = Execution.read, []

    def recorded(*args, **options):
        snapshot = read(*args, **options)
        fetched.extend(it.name for it in snapshot.variables)
        return snapshot

    monkeypatch.setattr(Execution, "read", recorded)
    assert cli.records("diff", many_rows, 31, 32) == [["~", "", "total", "30", "0"]]
    assert set(fetched) == {"total"}


def test_diff_agrees_with_show_for_any_two_revisions(cli, sidecar, execution):
    seeded = random.Random(9)
    with Client(sidecar.address) as client:
        run = client.execution(execution)
        for number in range(30):
            place, name = run.scope("rows", seeded.randrange(6)), seeded.choice("ab")
            choices = [Mutation.set(name, number, local=True), Mutation.increment(name), Mutation.delete(name)]
            place.close_scope() if number % 7 == 6 else place.mutate(seeded.choice(choices))
        run.complete(keep_history="1h")
        last = run.describe().revision
    held = [
        {(tuple(it["scope"]), it["name"]): it["value"] for it in cli.json("show", execution, "--at", at)["variables"]}
        for at in range(last + 1)
    ]
    for a, b in [*pairwise(range(last + 1)), *(seeded.sample(range(last + 1), 2) for _ in range(20))]:
        found = cli.json("diff", execution, a, b)["differences"]
        assert {(tuple(it["scope"]), it["name"]): (it.get("before"), it.get("after")) for it in found} == {
            key: sides for key in held[a] | held[b] if len(set(sides := (held[a].get(key), held[b].get(key)))) == 2
        }
    assert cli.result("diff", execution, last, last + 1).exit_code == 1
    assert cli.result("diff", execution, last + 1, last + 1).exit_code == 1


def test_diff_from_the_start_to_now_needs_no_history(cli, order):
    cli("complete", order)
    assert cli.records("diff", order, 0) == []
    assert cli.failure("diff", order, 2) == (1, "HISTORY_TRIMMED")
