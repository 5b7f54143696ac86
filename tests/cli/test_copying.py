import codecs
import json
import os
import subprocess
from pathlib import Path

import pytest

from runvars import Client, Execution, StoreUnavailableError
from tests.cli.conftest import Cli
from tests.harness.processes import RUNVARS, clean_environment
from tests.harness.topologies import Cluster


@pytest.fixture
def order(cli, execution):
    """A run whose step `tax` came at revision 3."""
    cli("start", execution, "--workflow", execution, "--label", "order=7")
    cli("increment", execution, "total", "1.10", "--node", "price", "--key", "k")
    cli("increment", execution, "total", 500, "--node", "tax", "--key", "k")
    return execution


@pytest.fixture
def several(cli, order):
    """The export of three runs: `order`, one that is longer than any buffer, and one that is only remembered."""
    cli("start", f"{order}-large", "--workflow", order)
    cli("set", f"{order}-large", "text", "é" * 300_000)
    cli("start", f"{order}-done", "--workflow", order)
    cli("complete", f"{order}-done")
    return exported(cli, "--all", "--workflow", order)


def exported(cli, *args):
    result = cli.result("export", *args)
    assert result.exit_code == 0, result.stderr
    return result.stdout_bytes


def ids(cli):
    return sorted(record[0] for record in cli.records("ls"))


@pytest.mark.parametrize("moment", [["--before-node", "tax"], ["--at-revision", 2]])
def test_a_fork_replays_what_was_done_and_runs_the_rest_afresh(cli, order, moment):
    made = cli.json("fork", order, copy := f"{order}-2", *moment, "--label", "try=2")
    assert (made["origin"]["revision"], made["labels"]) == (2, {"order": "7", "try": "2"})
    assert cli.json("increment", copy, "total", "1.10", "--node", "price", "--key", "k")["replayed"]
    assert cli("increment", copy, "total", 5, "--node", "tax", "--key", "k") == "6.10"
    assert cli("get", order, "total") == "501.10"
    assert json.loads(cli.records("history", copy)[2][14])["execution"] == order
    assert f"'{order}'" in cli.screen("history", copy)
    assert cli.failure("fork", order, copy) == (6, "EXECUTION_EXISTS")


def test_a_hint_works_when_pasted_whatever_the_id(cli, order):
    copy = f"-{order} it's $(false)\x1b[2J\n"
    said = cli.result("fork", "--address", cli.address, "--", order, copy, FORCE_COLOR="1", NO_COLOR="1").stderr
    assert "\x1b" not in said
    assert "\ttotal\t3\t501.10" in cli.paste(said).stdout


def test_an_export_is_imported_from_a_file_or_the_input(cli, order, tmp_path):
    (file := tmp_path / "run.jsonl").write_bytes(exported(cli, order))
    assert cli.failure("import", file) == (6, "EXECUTION_EXISTS")
    assert cli.json("import", file, "--skip-existing") == {"imported": 0, "skipped": 1}
    assert cli.json("import", file, "--as", f"{order}-2")["id"] == f"{order}-2"
    cli("import", "-", "--as", f"{order}-3", input=file.read_bytes())
    assert cli("history", f"{order}-2") == cli("history", f"{order}-3") == cli("history", order)
    assert cli.failure("import", "-", "--as", f"{order}-4", input=file.read_bytes()[:-90]) == (2, "INVALID_REQUEST")
    assert cli.failure("import", tmp_path / "absent") == (2, "INVALID_INPUT")


def test_all_runs_move_to_a_cluster_through_a_pipe(cli, order, several, start_sidecar, tmp_path):
    with Cluster(tmp_path / "cluster") as cluster:
        other = Cli(start_sidecar(redis_url=cluster.url).address)
        command = [RUNVARS, "import", "-", "--json", "--address", other.address]
        printed = subprocess.check_output(command, input=several, env=clean_environment())
        assert json.loads(printed) == {"imported": 3, "skipped": 0}
        for run in (order, f"{order}-large"):
            assert other("history", run) == cli("history", run)
        assert other.failure("increment", f"{order}-done", "total") == (1, "EXECUTION_COMPLETED")


def test_a_file_of_several_that_is_cut_or_edited_leaves_nothing(elsewhere, several):
    lines = several.splitlines(keepends=True)
    ends = [number + 1 for number, line in enumerate(lines) if line.startswith(b'{"kind":"end",')]
    assert json.loads(lines[-1]) == {"kind": "end of all", "executions": 3}
    damaged = [
        *[b"".join(lines[:count]) for count in (1, *ends, ends[1] + 1)],
        several[:-4],
        several.replace(b"501.10", b"601.10"),
        b"".join(lines[:1] + lines[ends[0] :]),
        b"".join(lines[: ends[0]] + lines[1 : ends[0]] + lines[ends[1] :]),
        b"".join([*lines[:-1], lines[1], lines[-1]]),
        several + several,
        several.replace(b'"version":1', b'"version":2', 1),
        several.decode().encode("utf-16"),
    ]
    assert [elsewhere.result("import", "-", input=file).exit_code for file in damaged] == [2] * len(damaged)
    assert elsewhere.failure("import", "-", "--as", "one", input=several) == (2, "INVALID_INPUT")
    assert ids(elsewhere) == []


def test_diff_compares_a_fork_with_its_source_while_both_are_kept(cli, order):
    cli("fork", order, again := f"{order}-again", "--before-node", "tax")
    cli("increment", again, "total", 5)
    assert cli.records("diff", again) == [["~", "", "total", "501.10", "6.10"]]
    assert [cli.json("diff", again)[side] for side in ("from", "to")] == [order, again]
    assert cli.failure("diff", order) == (2, "INVALID_INPUT")

    cli("complete", order, "--keep-history", "1h")
    assert cli.records("diff", again) == [["~", "", "total", "501.10", "6.10"]]
    cli("fork", again, last := f"{order}-last")
    cli("complete", again)
    assert cli.failure("diff", again) == cli.failure("diff", last) == (2, "INVALID_INPUT")


def test_line_ends_blank_lines_and_a_byte_order_mark_make_no_difference(elsewhere, several):
    saved = codecs.BOM_UTF8 + b"\r\n" + several.replace(b"\n", b"\r\n\r\n").rstrip()
    assert elsewhere.json("import", "-", input=saved)["imported"] == 3


def test_a_taken_id_leaves_nothing_and_the_hint_imports_the_rest(elsewhere, order, several, tmp_path):
    (file := tmp_path / "all runs.jsonl").write_bytes(several)
    elsewhere("set", order, "total", 0)
    refused = elsewhere.result("import", file, "--address", elsewhere.address)
    assert (refused.exit_code, ids(elsewhere)) == (6, [order])
    assert elsewhere.paste(refused.stderr).returncode == 0
    assert (len(ids(elsewhere)), elsewhere("get", order, "total")) == (3, "0")


def test_an_import_that_fails_after_its_check_says_how_far_it_came(elsewhere, order, several, monkeypatch):
    load = Client.import_execution

    def raced(client, source, check_only):
        if not check_only:
            client.execution(order).start()
        return load(client, source, check_only=check_only)

    monkeypatch.setattr(Client, "import_execution", raced)
    failed = elsewhere.result("import", "-", "--json", input=several)
    said = json.loads(failed.stderr)["error"]["metadata"]
    assert (failed.exit_code, said["imported"], said["stopped_at"]) == (6, "2", order)
    assert elsewhere.json("import", "-", "--skip-existing", input=several) == {"imported": 0, "skipped": 3}


@pytest.mark.usefixtures("several")
def test_export_all_writes_each_id_once_and_leaves_out_what_has_gone(cli, elsewhere, order, monkeypatch):
    list_them = Client.executions

    def listed(client, **filters):
        found = list(list_them(client, **filters))
        client.execution(f"{order}-large").delete_execution()
        return found * 2

    with monkeypatch.context() as patched:
        patched.setattr(Client, "executions", listed)
        result = cli.result("export", "--all", "--workflow", order)
    assert "1 more" in result.stderr
    elsewhere("import", "-", input=result.stdout_bytes)
    assert ids(elsewhere) == [order, f"{order}-done"]


@pytest.mark.usefixtures("several")
def test_an_export_that_fails_between_runs_does_not_look_whole(cli, elsewhere, order, monkeypatch):
    export = Execution.export

    def failing(run, file, **options):
        if run.id == order:
            raise StoreUnavailableError("Redis has gone.")
        return export(run, file, **options)

    monkeypatch.setattr(Execution, "export", failing)
    failed = cli.result("export", "--all", "--workflow", order)
    assert (failed.exit_code, failed.stdout.count('{"kind":"end",')) == (4, 2)
    assert elsewhere.failure("import", "-", input=failed.stdout_bytes) == (2, "INVALID_INPUT")


def test_an_export_of_nothing_is_whole_but_that_of_an_unknown_id_fails(cli, execution):
    assert cli.json("import", "-", input=exported(cli, "--all", "--workflow", execution))["imported"] == 0
    failed = cli.result("export", execution)
    assert (failed.exit_code, failed.stdout) == (3, "")


@pytest.mark.skipif(not os.access("/dev/full", os.W_OK), reason="it needs /dev/full")
def test_a_full_disk_fails_an_export(cli, order):
    with Path("/dev/full").open("wb") as full:
        code, shown = cli.on_terminal("export", order, stdout=full)
    assert (code, "OUTPUT_FAILED" in shown, "Traceback" in shown) == (1, True, False)


def test_a_terminal_gets_progress_and_no_raw_controls(cli, order, tmp_path):
    cli("set", order, "text", "\u202e\x9b2J")
    with (tmp_path / "run.jsonl").open("wb") as file:
        assert "Exporting" in cli.on_terminal("export", order, stdout=file)[1]
    code, shown = cli.on_terminal("import", file.name, "--as", f"{order}-2")
    assert (code, "Importing" in shown) == (0, True)
    assert "\\u202e\\u009b2J" in cli.on_terminal("export", order)[1]


@pytest.mark.parametrize(
    "args",
    [
        ["export"],
        ["export", "run", "--all"],
        ["export", "run", "--state", "failed"],
        ["fork", "a", "b", "--at-revision", 1, "--before-node", "tax"],
        ["fork", "a", "b", "--before-node", ""],
        ["import", "-", "--as", ""],
    ],
)
def test_options_that_do_not_go_together_are_refused(offline, args):
    assert offline.result(*args).exit_code == 2
