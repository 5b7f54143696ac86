import json
import signal

import pytest

from runvars import Client
from tests.harness.processes import wait_until


def test_the_feed_is_printed_and_resumed_from_any_events_cursor(elsewhere):
    elsewhere("start", "a", "--workflow", "orders", "--label", "order=7")
    elsewhere("set", "a", "v", 1)
    elsewhere("fail", "a")
    with elsewhere.spawn("watch", "--all", "--from-oldest") as watching:
        started, failed = [watching.stdout.readline().rstrip("\n").split("\t") for _ in range(2)]
        watching.terminate()
    assert started[1:6] == ["STARTED", "a", "orders", "1", '{"order":"7"}']
    with elsewhere.spawn("watch", "--all", "--cursor", started[6], "--json") as watching:
        event = json.loads(watching.stdout.readline())
        watching.terminate()
    assert (event["lifecycle"], event["labels"], event["cursor"]) == ("FAILED", {"order": "7"}, failed[6])


def test_ctrl_c_says_how_to_go_on_with_no_gap(elsewhere):
    elsewhere("start", "first")
    elsewhere("start", "a")
    with elsewhere.spawn("watch", "--all", "--from-oldest", "--address", elsewhere.address) as watching:
        assert [watching.stdout.readline().split("\t")[2] for _ in range(2)] == ["first", "a"]
        watching.send_signal(signal.SIGINT)
        said = watching.communicate()[1]
    assert watching.returncode == 130
    elsewhere("start", "b")
    # On a busy machine the time may run out before the watch has opened.
    resumed = wait_until(lambda: (ran := elsewhere.paste(said.rstrip() + " --timeout 3s")).stdout and ran)
    assert resumed.returncode == 7
    assert [line.split("\t")[2] for line in resumed.stdout.splitlines()] in (["b"], ["a", "b"])


def test_a_timeout_gives_a_cursor_even_before_any_event(elsewhere):
    elsewhere("start", "before")
    asked = ("watch", "--all", "--timeout", "3s", "--json")
    # On a busy machine the time may run out before the watch has opened, which is exit code 4.
    ended = wait_until(lambda: (result := elsewhere.result(*asked)).exit_code != 4 and result)
    assert (ended.exit_code, ended.stdout) == (7, "")
    elsewhere("start", "after")
    with elsewhere.spawn(
        "watch", "--all", "--cursor", json.loads(ended.stderr)["error"]["metadata"]["cursor"]
    ) as again:
        assert again.stdout.readline().split("\t")[2] == "after"
        again.terminate()


def test_a_watch_that_fell_behind_is_told_so(cli, start_sidecar, execution):
    cli.address = start_sidecar("--namespace", execution, "--max-feed-events", "100").address
    with Client(cli.address) as client:
        with client.watch_all() as feed:
            cursor = feed.cursor
        for number in range(1000):
            client.execution(str(number)).start()
    assert cli.failure("watch", "--all", "--cursor", cursor) == (1, "HISTORY_TRIMMED")


def test_a_cursor_of_a_feed_that_redis_lost_is_told_so(cli, start_redis, start_sidecar):
    redis = start_redis()
    cli.address = start_sidecar(redis_url=redis.url).address
    cli("start", "a")
    with cli.spawn("watch", "--all", "--from-oldest", "--json") as watching:
        cursor = json.loads(watching.stdout.readline())["cursor"]
        watching.terminate()
    redis.client.flushall()
    assert cli.failure("watch", "--all", "--cursor", cursor) == (1, "STATE_LOST")
    assert "--from-oldest" in cli.result("watch", "--all", "--cursor", cursor).stderr


@pytest.mark.parametrize(
    "args", [[], ["run", "--all"], ["run", "--from-oldest"], ["--all", "--node", "n"], ["--all", "--cursor", ""]]
)
def test_options_of_the_other_kind_of_watch_are_refused(offline, args):
    assert offline.result("watch", *args).exit_code == 2
