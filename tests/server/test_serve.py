"""Starting, stopping and the private Redis."""

import json
import re
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
import redis
from grpc_health.v1 import health_pb2, health_pb2_grpc

from runvars.v1.diagnosis_pb2 import VERDICT_PROBLEM
from runvars_sidecar.cli.serve import serve
from tests.core.pipeline import Pipeline, increment, outcome
from tests.core.run import Run
from tests.docs.pages import blocks_of
from tests.harness.processes import clean_environment, free_port, tool, wait_until
from tests.harness.proxy import Proxy
from tests.harness.redis_server import RedisServer, redis_program
from tests.harness.sidecar import refusal_to_start
from tests.harness.stub import reason_of


def is_serving(sidecar):
    checked = health_pb2_grpc.HealthStub(sidecar.stub.channel).Check(health_pb2.HealthCheckRequest(), timeout=30)
    return checked.status == health_pb2.HealthCheckResponse.SERVING


@pytest.fixture
def start_private(start_sidecar, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/redis-server").symlink_to(redis_program())
    (tmp_path / "bin/rm").symlink_to(shutil.which("rm"))
    flags = ("--data-dir", tmp_path / "a folder with a long name, 'quotes' and spaces".ljust(120, "."))
    return lambda *more: start_sidecar(*flags, *more, redis_url=None, env={"PATH": str(tmp_path / "bin")})


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def private_redis_of(sidecar):
    [keeper] = psutil.Process(sidecar.process.pid).children()
    [server] = [each for each in keeper.children() if "redis" in each.name()]
    return server


def restart_pauses(sidecar):
    return [float(pause) for pause in re.findall(r'"pause_seconds": ([\d.]+)', sidecar.log())]


@pytest.mark.parametrize(("flags", "syncs"), [((), "always"), (("--durability", "none"), "everysec")])
def test_the_private_redis_has_a_write_on_disk_before_it_answers_unless_told_not_to(start_private, flags, syncs):
    [socket] = {each.laddr for each in private_redis_of(start_private(*flags)).net_connections("unix") if each.laddr}
    with redis.Redis(unix_socket_path=socket) as client:
        assert client.config_get("appendfsync") == {"appendfsync": syncs}


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL])
def test_the_private_redis_keeps_its_data_and_goes_with_the_sidecar(start_private, how):
    sidecar = start_private()
    token = Run(sidecar.stub, "run").increment("n").state_token
    family = psutil.Process(sidecar.process.pid).children(recursive=True)
    assert not [connection for each in family for connection in each.net_connections("inet")]
    sidecar.process.send_signal(how)
    assert sidecar.process.wait(30) == (-how if how == signal.SIGKILL else 0)
    wait_until(lambda: all(map(has_ended, family)), "Redis to stop")
    assert Run(start_private().stub, "run").increment("n", state_token=token).result.value_json == "2"


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_private_redis_that_is_killed_comes_back_with_its_data_and_still_goes_with_the_sidecar(start_private, how):
    sidecar, family = start_private(), []
    run = Run(sidecar.stub, "run")
    token = run.increment("n").state_token
    kills = [psutil.Process.kill, psutil.Process.terminate, lambda redis: redis.parent().kill()]
    for count, kill in enumerate(kills, 1):
        family.extend(psutil.Process(sidecar.process.pid).children(recursive=True))
        kill(private_redis_of(sidecar))
        wait_until(lambda: all(map(has_ended, family)), "the old Redis and its keeper to end")
        wait_until(lambda: reason_of(run.read, "n") is None, "Redis to be back")
        assert run.increment("n", state_token=token).result.value_json == str(count + 1)
        assert len(restart_pauses(sidecar)) == count
    family.extend(psutil.Process(sidecar.process.pid).children(recursive=True))
    sidecar.process.send_signal(how)
    assert sidecar.process.wait(30) == (-how if how == signal.SIGKILL else 0)
    wait_until(lambda: all(map(has_ended, family)), "Redis to stop")


def test_a_private_redis_that_cannot_come_back_is_tried_less_and_less_often(start_private, tmp_path):
    sidecar = start_private()
    run = Run(sidecar.stub, "run")
    run.increment("n")
    program = (tmp_path / "bin/redis-server").rename(tmp_path / "away")
    private_redis_of(sidecar).kill()
    wait_until(lambda: len(restart_pauses(sidecar)) >= 3, "three tries")
    assert restart_pauses(sidecar)[:3] == [0.1, 0.2, 0.4]
    program.rename(tmp_path / "bin/redis-server")
    wait_until(lambda: reason_of(run.read, "n") is None, "Redis to be back")
    assert run.increment("n").result.value_json == "2"


def test_two_sidecars_cannot_share_a_data_folder(start_private):
    start_private()
    with pytest.raises(RuntimeError, match="--data-dir"):
        start_private()


def test_with_no_redis_it_says_how_to_install_one(tmp_path):
    assert "apt-get install redis-server" in refusal_to_start(PATH=str(tmp_path))


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        (["--ttl", "5"], "90s"),
        (["--ttl", "0"], "--ttl"),
        (["--max-value-bytes", "2MB"], "2MiB"),
        (["--namespace", "a*"], "--namespace"),
        (["--listen", "7411"], "HOST:PORT"),
        (["--listen", "unix:/no/such/folder/socket"], "folder"),
        (["--admin-listen", "nowhere"], "--admin-listen"),
        (["--redis-url", "localhost:6379"], "redis://HOST"),
        (["--redis-url", "redis+sentinel://127.0.0.1:1"], "SERVICE"),
        (["--redis-url", "redis://127.0.0.1:1?ssl=true"], "no options"),
    ],
)
def test_a_bad_setting_is_named(redis_server, flags, named):
    assert named in refusal_to_start("--redis-url", redis_server.url, *flags)


def test_an_address_in_use_is_never_shared_or_taken(start_sidecar, redis_server, tmp_path_factory):
    socket = tmp_path_factory.mktemp("s") / "s"
    for address in (f"127.0.0.1:{free_port()}", f"unix:{socket}"):
        sidecar = start_sidecar(address=address)
        assert "Cannot listen" in refusal_to_start("--redis-url", redis_server.url, "--listen", address)
        assert Run(sidecar.stub, "none").read() == []
    assert socket.stat().st_mode & 0o777 == 0o660
    sidecar.kill()
    assert Run(sidecar.start().stub, "none").read() == []


@pytest.mark.parametrize("policy", ["allkeys-lru", "volatile-ttl"])
def test_a_redis_that_may_evict_is_refused_with_the_fix_and_the_override(start_redis, start_sidecar, policy):
    redis = start_redis("--maxmemory-policy", policy, "--rename-command", "CONFIG", "")
    message = refusal_to_start("--redis-url", redis.url)
    assert "noeviction" in message
    assert "--allow-eviction" in message
    findings = start_sidecar("--allow-eviction", redis_url=redis.url).stub.Diagnose().findings
    assert [finding.subject for finding in findings if finding.verdict == VERDICT_PROBLEM] == ["eviction"]


def test_readiness_follows_redis_and_liveness_does_not(start_sidecar, tmp_path):
    redis = RedisServer(tmp_path / "late")
    sidecar = start_sidecar(redis_url=redis.url, wait=False)
    run = Run(sidecar.stub, "run")
    wait_until(lambda: sidecar.admin("/livez")[0] == 200)
    assert (sidecar.admin("/readyz")[0], is_serving(sidecar)) == (503, False)
    assert reason_of(run.increment, "n") == "STORE_UNAVAILABLE"
    with redis:
        wait_until(lambda: sidecar.is_ready() and is_serving(sidecar))
        token = run.increment("n").state_token
    wait_until(lambda: not sidecar.is_ready() and not is_serving(sidecar))
    assert sidecar.admin("/livez")[0] == 200
    with redis:
        wait_until(sidecar.is_ready)
        assert reason_of(run.increment, "n", state_token=token) == "STATE_LOST"


def test_a_write_whose_reply_never_comes_is_unknown_and_a_deletion_is_not_resent(
    start_sidecar, redis_server, execution
):
    with Proxy(f"127.0.0.1:{redis_server.port}") as proxy:
        sidecar = start_sidecar(redis_url=f"redis://{proxy.address}")
        run = Run(sidecar.stub, execution)

        def with_its_reply_lost(call):
            """The sidecar may be asking for Redis's facts just then, in which case the call itself was not hit."""
            run.get("n")
            proxy.cut_at_next_reply()
            return reason_of(call)

        for total in range(1, 6):
            assert with_its_reply_lost(lambda: run.increment("n")) is None
            assert run.get("n") == str(total)
        wait_until(lambda: with_its_reply_lost(lambda: run.stub.DeleteExecution(execution=run.id)) == "OUTCOME_UNKNOWN")
        proxy.refusing = True
        wait_until(lambda: proxy.cut() or not sidecar.is_ready())
        assert reason_of(run.increment, "n") == "STORE_UNAVAILABLE"


def test_sigterm_finishes_the_calls_it_has_taken(start_sidecar, redis_server, execution):
    with Proxy(f"127.0.0.1:{redis_server.port}") as proxy, ThreadPoolExecutor(1) as pool:
        sidecar = start_sidecar("--redis-timeout", "60s", redis_url=f"redis://{proxy.address}")
        pipeline = Pipeline(sidecar.stub)
        with proxy.stalled():
            unary = pool.submit(Run(sidecar.stub, execution).increment, "m")
            pipeline.send(increment(execution, 1))
            wait_until(lambda: "runvars_queue_depth 2" in sidecar.admin("/metrics")[1])
            sidecar.process.terminate()
            wait_until(lambda: not sidecar.is_ready())
            assert outcome(pipeline.exchange(increment(execution, 2))[0]) == "STORE_UNAVAILABLE"
        assert (outcome(pipeline.receive(1)[0]), unary.result().result.value_json) == ("1", "1")
        assert sidecar.process.wait(30) == 0
        pipeline.close()
    records = [json.loads(line) for line in sidecar.log().splitlines()]
    stopping = [record["message"] for record in records].index("serving")
    assert {record["level"] for record in records[stopping:]} == {"info"}


def test_a_write_that_outlasts_the_drain_is_unknown_and_not_unavailable(start_sidecar, start_redis, execution):
    redis = start_redis()
    flags = ["--durability", "replicated", "--redis-timeout", "60s", "--drain-timeout", "0"]
    sidecar = start_sidecar(*flags, redis_url=redis.url)
    run = Run(sidecar.stub, execution)
    with ThreadPoolExecutor(2) as pool:
        calls = [
            pool.submit(reason_of, run.increment, "n"),
            pool.submit(reason_of, run.call, "Set", variable={"name": "m"}, value={"expression": "1"}),
        ]
        wait_until(lambda: redis.client.zcard(run.names_key) == 2)
        sidecar.process.terminate()
        assert [call.result() for call in calls] == ["OUTCOME_UNKNOWN"] * 2
    assert sidecar.process.wait(30) == 0
    assert "Traceback" not in sidecar.log()


def test_every_flag_is_also_a_variable_and_the_flag_wins(start_sidecar, execution):
    assert all(option.envvar == "RUNVARS" + option.opts[0][1:].replace("-", "_").upper() for option in serve.params)
    env = {"RUNVARS_MAX_VALUE_BYTES": "3", "RUNVARS_TTL": "1h"}
    run = Run(start_sidecar("--ttl", "2h", env=env).stub, execution)
    assert [reason_of(run.set, "x", value) for value in ("123", "1234")] == [None, "LIMIT_EXCEEDED"]
    assert run.describe().expires_in.seconds > 3600


def test_grpcurl_needs_no_proto_files(sidecar, execution):
    def grpcurl(*arguments, data=None):
        command = [tool("grpcurl"), "-plaintext", *(["-d", data] if data else []), sidecar.address, *arguments]
        return subprocess.run(command, capture_output=True, text=True, cwd=Path("/")).stdout

    assert "runvars.v1.PipelineService" in grpcurl("list")
    request = json.dumps({"context": {"execution": execution}, "variable": {"name": "n"}})
    assert json.loads(grpcurl("runvars.v1.VariableService/Increment", data=request))["result"]["valueJson"] == "1"
    assert "SERVING" in grpcurl("grpc.health.v1.Health/Check")


def test_manuals_grpcurl_command_is_safe_to_repeat(sidecar, stub, execution):
    script = blocks_of("other-languages.md")[0]["code"].replace("run-1", execution).replace("grpcurl", tool("grpcurl"))
    subprocess.run(["bash", "-ec", script * 2], env=clean_environment(RUNVARS_ADDRESS=sidecar.address), check=True)
    assert stub.Read(context={"execution": execution}, names=["processed"]).variables[0].value_json == "1"
