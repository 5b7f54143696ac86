import json
import os
import signal
import subprocess

import pytest

from tests.harness.processes import RUNVARS, clean_environment

LARGER_THAN_A_PIPE = "x" * 1_200_000


def test_extend_and_trim_print_the_length_and_take_the_elements(cli, execution):
    assert cli("extend", execution, "jobs", '[0, 1.10, "a b", {"n": 1}, 4, 5, 6]') == "7"
    assert cli("trim", execution, "jobs", 6) == "6"
    assert cli("take", execution, "jobs") == "[1.10]"
    assert cli("take", execution, "jobs", -2) == "[5,6]"
    assert cli("take", execution, "jobs", "--raw", 2) == 'a b\n{"n":1}'
    last = cli.json("take", execution, "jobs", "len(vars.jobs)", "--expression")
    assert (last["value"], last["length"]) == ([4], 0)
    assert cli("take", execution, "jobs") == cli("take", execution, "absent") == "[]"
    assert cli.result("take", execution, "jobs", "--raw").stdout == ""


@pytest.mark.parametrize("args", [("extend", 1), ("take", 1.5), ("take", "all"), ("trim", -1)])
def test_an_operand_that_does_not_suit_changes_nothing(cli, execution, args):
    cli("set", execution, "jobs", "[1,2]")
    assert cli.failure(args[0], execution, "jobs", args[1]) == (1, "INVALID_VALUE")
    assert cli("get", execution, "jobs") == "[1,2]"


def test_a_repeated_take_prints_the_same_elements(cli, execution):
    cli("extend", execution, "jobs", "[1,2]")
    assert [cli("take", execution, "jobs", "--key", "k") for _ in range(2)] == ["[1]", "[1]"]
    assert cli("get", execution, "jobs") == "[2]"


def take_in_a_shell(cli, execution, redirection="", **streams):
    command = ["sh", "-c", f'exec "$0" take "$1" jobs --json {redirection}', RUNVARS, execution]
    env = clean_environment(RUNVARS_ADDRESS=cli.address)
    ended = subprocess.run(command, env=env, stderr=subprocess.PIPE, timeout=120, **streams)
    return ended.returncode, json.loads(ended.stderr)["error"]


def test_nothing_is_taken_for_an_output_that_is_already_closed(cli, execution):
    cli("extend", execution, "jobs", "[1]")
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as pipe:
        endings = [take_in_a_shell(cli, execution, stdout=pipe), take_in_a_shell(cli, execution, ">&-")]
    assert [(code, error["reason"]) for code, error in endings] == [(141, "OUTPUT_FAILED")] * 2
    assert cli("get", execution, "jobs") == "[1]"


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="it needs /dev/full")
def test_what_a_full_disk_refuses_goes_to_the_error_stream(cli, execution):
    cli("extend", execution, "jobs", "[1.10, 2]")
    code, error = take_in_a_shell(cli, execution, ">/dev/full")
    assert (code, error["reason"], error["metadata"]) == (1, "OUTPUT_FAILED", {"revision": "2", "taken": "[1.10]"})


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="it needs /dev/full")
def test_secret_elements_stay_off_the_error_stream_and_a_fork_has_them(cli, execution):
    cli("extend", execution, "jobs", '["sk-live-1"]', "--secret")
    code, error = take_in_a_shell(cli, execution, ">/dev/full")
    assert (code, error["metadata"], "sk-live" in json.dumps(error)) == (1, {"revision": "2"}, False)
    cli("fork", execution, f"{execution}-before", "--at", "1")
    assert cli("take", f"{execution}-before", "jobs") == '["sk-live-1"]'


def test_what_a_reader_leaves_behind_goes_to_the_error_stream(cli, execution):
    cli("append", execution, "jobs", "-", input=LARGER_THAN_A_PIPE)
    with cli.spawn("take", execution, "jobs") as taking:
        taking.stdout.read(1)
        taking.stdout.close()
        assert json.loads(taking.stderr.read().splitlines()[-1]) == [LARGER_THAN_A_PIPE]
        assert taking.wait() == 141


def test_ctrl_c_during_a_take_says_where_the_elements_are(cli, execution):
    cli("append", execution, "jobs", "-", input=LARGER_THAN_A_PIPE)
    with cli.spawn("take", execution, "jobs") as taking:
        taking.stdout.read(1)
        taking.send_signal(signal.SIGINT)
        assert ("--operation take" in taking.stderr.read(), taking.wait()) == (True, 130)
    assert json.loads(cli.records("history", execution, "--operation", "take")[0][5]) == [LARGER_THAN_A_PIPE]
