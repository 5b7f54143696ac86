import signal

import pytest

from tests.harness.processes import wait_until


def ending(cli, *args, **env):
    """How a command with a short timeout ends, once the machine has been quick enough to open its stream."""
    return wait_until(lambda: (ended := cli.failure(*args, **env))[0] != 4 and ended)


def test_wait_prints_the_value_once_it_is_true(cli, execution):
    expression = "vars.arrived >= data.n and vars.by"
    with cli.spawn("wait", execution, expression, "--data", '{"n": 2}', "--raw") as waiting:
        cli("set", execution, "by", "Ada")
        cli("fail", execution)
        cli("increment", execution, "arrived", 2)
        assert (waiting.communicate(timeout=120), waiting.returncode) == (("Ada\n", ""), 0)
    met = cli.json("wait", execution, "vars.arrived", "--timeout", "7d")
    assert (met["value"], met["revision"]) == (2, 3)


def test_wait_sees_from_its_scope(cli, execution):
    cli("set", execution, "v", "1.10", "--scope", "rows/17", "--local")
    assert cli("wait", execution, "vars.v", "--scope", "rows/17") == "1.10"


def test_exit_codes_tell_the_ends_of_a_wait_apart(cli, offline, execution):
    assert cli.failure("wait", execution, "vars.v", "--must-exist") == (3, "EXECUTION_NOT_FOUND")
    assert cli.failure("wait", execution, "vars.v >") == (1, "EXPRESSION_FAILED")
    assert cli.result("wait", execution, "vars.v", "--timeout", 0).exit_code == 2
    assert ending(cli, "wait", execution, "vars.v", "--timeout", "300ms") == (7, "DEADLINE_EXCEEDED")
    for limit in ([], ["--timeout", "300ms"]):
        assert offline.failure("wait", execution, "vars.v", *limit) == (4, "STORE_UNAVAILABLE")
    cli("complete", execution)
    assert cli.failure("wait", execution, "vars.v") == (8, "EXECUTION_COMPLETED")


def test_a_wait_that_times_out_names_what_is_missing(cli, execution):
    cli("set", execution, "arrived", 1)
    asked = ("wait", execution, "--timeout", "300ms", "--data", '{"n": 3}')
    wait_until(lambda: "arived" in cli.result(*asked, "vars.arived >= data.n").stderr)
    assert ending(cli, *asked, "vars.arived >= data.n") == (7, "DEADLINE_EXCEEDED")
    assert "arrived" not in cli.result(*asked, "vars.arrived >= data.n").stderr


def test_a_wait_ends_when_its_run_expires_whatever_the_timeout_of_calls(cli, execution):
    cli("start", execution, "--ttl", "3s")
    assert ending(cli, "wait", execution, "vars.v", RUNVARS_TIMEOUT="1s") == (8, "EXECUTION_EXPIRED")


def test_a_watch_prints_what_came_before_its_time_ran_out(cli, execution):
    cli("increment", execution, "n")
    asked = ("watch", execution, "--after", 0, "--timeout", "500ms")
    watched = wait_until(lambda: (result := cli.result(*asked)).stdout and result)
    assert (watched.exit_code, watched.stdout.split("\t")[2]) == (7, "increment")


@pytest.mark.parametrize("limit", [[], ["--timeout", "1h"]])
def test_ctrl_c_ends_a_wait_quietly(cli, execution, limit):
    with cli.spawn("wait", execution, "vars.v", *limit, FORCE_COLOR="1") as waiting:
        waiting.stderr.readline()
        waiting.send_signal(signal.SIGINT)
        assert (waiting.communicate(timeout=120), waiting.returncode) == (("", ""), 130)
