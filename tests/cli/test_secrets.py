"""--secret, masks, exports of secrets, and a read-only token."""

import json

import pytest

from runvars import DataAlteredError, EncryptionKeyMissingError, Execution
from tests.cli.conftest import Cli

SECRET = "s3cret"
MASK = "[secret]"


@pytest.fixture
def run(cli, execution):
    """A run with a secret input, a secret that is written twice, one that is not, and a string like the mask."""
    cli("start", execution, "--workflow", execution, "--input", "-", "--secret", input=json.dumps([SECRET]))
    cli("set", execution, "key", "-", "--secret", input=f"old-{SECRET}\n")
    cli("append", execution, "list", SECRET, "--secret")
    cli("set", execution, "lookalike", json.dumps(MASK))
    cli("set", execution, "key", SECRET)
    return execution


def masked_names(cli, execution):
    return {it["name"] for it in cli.json("show", execution)["variables"] if it.get("masked")}


def test_each_command_that_writes_can_make_a_secret(cli, execution):
    cli("extend", execution, "take", "[1, 2]")
    cli("extend", execution, "trim", "[1, 2]")
    cli("set", execution, "delete.a", 1)
    values = {"set": 1, "increment": 1, "merge": '{"a": 1}', "append": 1, "extend": "[1]", "take": 1, "trim": 1}
    for command, value in values.items():
        cli(command, execution, command, value, "--secret")
    cli("delete", execution, "delete.a", "--secret")
    cli("define", execution, "define", 1, "--node", "a", "--secret")
    workflow = "document: {dsl: 1.0.0, name: trial}\ndo: [{first: {set: {run: 1}}}]"
    cli("run", "-", "--execution", execution, "--input", "{}", "--secret", input=workflow)
    assert masked_names(cli, execution) >= {*values, "delete", "define", "run"}
    assert cli.json("show", execution)["execution"]["input_masked"]


def test_run_passes_a_secret_on_as_one(cli, execution):
    def tasks(second):
        first = {"set": {"header": "${ $data.token }"}, "output": {"as": "${ {(.header): .header, header} }"}}
        steps = [{"plain": {"set": {"plain": 1}}}, {"a": first}, {"b": {"set": second}}]
        return json.dumps({"do": steps, "output": {"as": "${ . }"}})

    cli("set", execution, "token", SECRET, "--secret")
    command = ["run", "-", "--execution", execution]
    for failing in ({"n": "${ .header | tonumber }"}, "${ . }"):
        failed = cli.result(*command, input=tasks(failing))
        assert (failed.exit_code != 0, "Task 'b'" in failed.stderr, SECRET in failed.output) == (True, True, False)
    workflow = tasks({"request": "${ .header }"})
    assert cli(*command, input=workflow) == MASK
    printed = json.loads(cli(*command, "--json", input=workflow))
    assert (printed["output"], printed["context"], printed["masked"]) == (MASK, MASK, True)
    assert json.loads(cli(*command, "--include-secrets", input=workflow)) == {"request": SECRET}
    assert masked_names(cli, execution) == {"token", "header", "request"}
    assert SECRET not in cli("export", execution)


def test_show_tells_a_mask_from_a_string(cli, run):
    records = cli.records("show", run)
    assert ["input", MASK] in records
    assert {it[1]: it[3] for it in records if len(it) == 4} == {"key": MASK, "list": MASK, "lookalike": f'"{MASK}"'}
    assert masked_names(cli, run) == {"key", "list"}
    shown = cli.screen("show", run)
    assert (shown.count(MASK), shown.count(f'"{MASK}"')) == (4, 1)


def test_history_and_watch_tell_a_mask_from_a_string(cli, run):
    cli("complete", run, "--keep-history", "1h")
    for command in (["history", run], ["watch", run, "--after", 0]):
        assert [it[4:7] for it in cli.records(*command)[1:5]] == [
            ["key", "", MASK],
            ["list", "", MASK],
            ["lookalike", "", f'"{MASK}"'],
            ["key", MASK, MASK],
        ]
        changes = [it for line in cli(*command, "--json").splitlines() for it in json.loads(line)["changes"]]
        assert [it.get("masked") for it in changes] == [True, True, None, True]
        assert "length" not in changes[1]
        shown = cli.screen(*command)
        assert (shown.count(MASK), shown.count(f'"{MASK}"'), "length" in shown) == (4, 1, False)


def test_diff_has_a_secret_that_was_written_in_between_and_no_other(cli, run):
    assert cli.records("diff", run, 4) == [["~", "", "key", MASK, MASK]]
    assert cli.screen("diff", run, 4).split() == ["~", "key", MASK, "(changed)"]
    assert cli.records("diff", run, 3, 4) == [["+", "", "lookalike", "", f'"{MASK}"']]
    cli("delete", run, "list")
    cli("set", run, "list", json.dumps(MASK))
    found = cli.json("diff", run, 4)["differences"]
    sides = {it["name"]: (it["before_masked"], it.get("after_masked")) for it in found}
    assert sides == {"key": (True, True), "list": (True, None)}
    assert cli.records("diff", run, 2, 0) == [["-", "", "key", MASK, ""]]


def test_get_never_passes_off_a_mask_as_the_value(cli, run):
    assert cli("get", run, "key", "--raw") == SECRET
    assert cli("get", run, "key", "--peek") == MASK
    refused = cli.result("get", run, "key", "--peek", "--raw")
    assert (refused.exit_code, refused.stdout) == (9, "")
    several = cli.result("get", run, "key", "lookalike", "--peek")
    assert (several.exit_code, "'key'" in several.stderr, "lookalike" in several.stderr) == (0, True, False)


def test_an_export_says_once_that_it_left_secrets_out(cli, run):
    cli("fork", run, f"{run}-fork")
    cli("start", f"{run}-plain", "--workflow", run)
    for picked, count in (([run], 1), (["--all", "--workflow", run], 2)):
        without = cli.result("export", *picked)
        assert (without.exit_code, SECRET in without.stdout, without.stderr.count("--include-secrets")) == (0, False, 1)
        assert json.loads(cli.result("export", *picked, "--json").stderr) == {"secrets_left_out": count}
        whole = cli.result("export", *picked, "--include-secrets")
        assert (SECRET in whole.stdout, "--include-secrets" in whole.stderr) == (True, False)
    assert cli.result("export", f"{run}-plain").stderr == ""

    cli("import", "-", "--as", f"{run}-copy", input=cli("export", run) + "\n")
    failed = cli.result("get", f"{run}-copy", "key")
    assert (failed.exit_code, "SECRET_WITHHELD" in failed.stderr, "--include-secrets" in failed.stderr) == (
        1,
        True,
        True,
    )


@pytest.mark.parametrize(
    "typed",
    [
        ["set", "key", '{"a": s3cret}'],
        ["set", "key", "--s3cret"],
        ["set", "key", "-s3cret"],
        ["set", "key", "two", "s3cret"],
        ["set", "key", "s3cret\udcff"],
        ["set", "key", "{{ s3cret(", "--template"],
        ["set", "key", "s3cret(", "--expression"],
        ["set", "key", "s3cret(", "--jq"],
        ["set", "key", "1", "--data", '{"a": s3cret}'],
        ["increment", "key", "s3cret"],
        ["merge", "key", "s3cret"],
        ["extend", "key", "s3cret"],
        ["trim", "key", "s3cret"],
        ["start", "--input", '{"a": s3cret}'],
        ["define", "key", "number(row.a)", "--expression", "--node", "a", "--rows", "-"],
    ],
    ids=ascii,
)
def test_no_error_quotes_what_was_given_with_secret(cli, execution, typed):
    failed = cli.result(typed[0], execution, "--secret", *typed[1:], input='[{"a": "s3cret"}]')
    assert failed.exit_code in (1, 2)
    assert failed.stderr
    assert SECRET not in failed.output


@pytest.mark.parametrize("typed", [['{"a": s3cret}'], ["'s3cret' | float", "--expression"]], ids=str)
def test_no_error_quotes_what_was_given_for_a_variable_that_is_secret_already(cli, run, typed):
    failed = cli.result("set", run, "key", *typed)
    assert failed.exit_code in (1, 2)
    assert "Usage" not in failed.output
    assert SECRET not in failed.output


def test_a_read_only_token_is_denied_and_history_names_the_writers_token(start_sidecar, execution, tmp_path):
    (tmp_path / "all").write_text("writes billing full\nlooks support read-only\n")
    for token in ("writes", "looks"):
        (tmp_path / token).write_text(token)
    cli = Cli(start_sidecar("--token-file", tmp_path / "all").address)
    cli("set", execution, "key", SECRET, "--secret", "--token-file", tmp_path / "writes")

    looking = [execution, "--token-file", tmp_path / "looks"]
    assert cli.failure("set", *looking, "key", 1) == (9, "PERMISSION_DENIED")
    assert cli.failure("export", *looking, "--include-secrets") == (9, "PERMISSION_DENIED")
    assert cli("get", *looking, "key") == MASK
    assert cli.records("history", *looking)[0][-1] == cli.json("history", *looking)["authenticated_as"] == "billing"
    headings, row = cli.screen("history", *looking, columns=200).splitlines()[:2]
    assert headings.index("TOKEN") == row.index("billing")


@pytest.mark.parametrize(
    ("error", "hint"), [(EncryptionKeyMissingError, "doctor"), (DataAlteredError, "delete-execution")]
)
def test_data_that_cannot_be_decrypted_fails_with_a_hint(cli, execution, monkeypatch, error, hint):
    def read(*_, **__):
        raise error("It can't be read.")

    monkeypatch.setattr(Execution, "read", read)
    failed = cli.result("get", execution)
    assert (failed.exit_code, error.reason in failed.stderr, hint in failed.stderr) == (1, True, True)
