import json

import pytest

ROWS = ['{"id":"a","gross":1.50}', '{"id":"b"}', '{"id":7,"gross":9007199254740993}']
PER_ROW = ["net", "{{ row.gross }}", "--template", "--node", "price", "--rows", "-", "--per-row", "id"]


@pytest.mark.parametrize("rows", [f"[{','.join(ROWS)}]", "\ufeff" + "\r\n".join(ROWS) + "\r\n\r\n"])
def test_a_failed_row_is_reported_and_the_others_are_defined(cli, execution, rows):
    result = cli.result("define", execution, *PER_ROW, "--scope", "rows", input=rows)
    assert (result.exit_code, result.stdout) == (1, "a\t1.50\n7\t9007199254740993\n")
    assert "'b'" in result.stderr
    assert cli("get", execution, "net", "--scope", "rows/a") == "1.50"
    printed = cli.result("define", execution, *PER_ROW, "--json", input=rows).stdout
    assert f'"rows":[{ROWS[0]},{ROWS[2]}]' in printed
    assert [error["key"] for error in json.loads(printed)["errors"]] == ["b"]


def test_a_rows_history_has_its_own_failure_and_no_other_rows(cli, execution):
    cli.result("define", execution, *PER_ROW, "--scope", "rows", input="\n".join(ROWS))

    def history(scope):
        events = map(json.loads, cli("history", execution, "--scope", scope, "--json").splitlines())
        return [(len(event["changes"]), [it["key"] for it in event.get("errors", ())]) for event in events]

    assert history("rows") == [(2, ["b"])]
    assert history("rows/a") == [(1, [])]
    assert history("rows/b") == [(0, ["b"])]
    assert history("rows/c") == history("b") == history("rows/b/deeper") == []


def test_a_value_defined_once_stays(cli, execution):
    first, second = [cli.json("define", execution, "id", "uuid()", "--expression", "--node", "make") for _ in range(2)]
    assert (first["replayed"], second["replayed"], second["value"]) == (False, True, first["value"])


@pytest.mark.parametrize(
    ("rows", "cause"),
    [('{"id":1}\n{"id":', ":2:"), ('[\n{"id":1},\n]', "line 2"), ('[{"id":1},{"id":null}]', "Row 2"), ("", "empty")],
)
def test_bad_rows_are_refused_before_any_call(offline, rows, cause):
    result = offline.result("define", "run", *PER_ROW, input=rows)
    assert result.exit_code == 2
    assert cause in result.stderr


def test_a_graph_is_serial_when_two_sources_reach_a_variable(cli):
    nodes = [{"id": "a"}, {"id": "b"}, {"id": "v", "defines": "total"}]
    edges = [{"source": "a", "target": "v"}, {"source": "b", "target": "v"}]
    assert cli("check-graph", "-", input=json.dumps({"nodes": nodes, "edges": edges[:1]})) == "parallel"
    graph = json.dumps({"nodes": nodes, "edges": edges})
    assert cli("check-graph", "-", input=graph).splitlines()[0] == "serial"
    assert cli.json("check-graph", "-", input=graph)["shared"] == {"v": ["a", "b"]}


@pytest.mark.parametrize(
    "graph", ["", '{"nodes": []}', '{"nodes": [{}], "edges": []}', '{"nodes": [{"id": 1}, {"id": "1"}], "edges": []}']
)
def test_a_malformed_graph_is_refused(offline, graph):
    assert offline.failure("check-graph", "-", input=graph) == (2, "INVALID_INPUT")
