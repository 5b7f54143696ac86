"""The processes that a suite measures. Each starts on first use: a sidecar on one core, and all else on the other."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.peers.servers import Dapr, Listener, textbook_python
from tests.faults.without import without
from tests.harness.keys import key_file
from tests.harness.processes import Server, free_port, wait_until
from tests.harness.redis_server import RedisServer
from tests.harness.released import released_command
from tests.harness.sidecar import Sidecar
from tests.harness.topologies import Cluster, Replicated
from tests.scenarios.drivers.go import build
from tests.scenarios.runner import Driver

# The same for every sidecar. The queue is large enough that none drops a span, and a run's last spans come promptly.
_BATCHING = {
    "OTEL_BSP_MAX_QUEUE_SIZE": "65536",
    "OTEL_BSP_MAX_EXPORT_BATCH_SIZE": "8192",
    "OTEL_BSP_SCHEDULE_DELAY": "100",
}


class Program:
    """A part of the Go program in benchmarks/go that answers each line of JSON with another."""

    def __init__(self, *arguments):
        command = [build("benchmarks/go"), *arguments]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def ask(self, **question):
        print(json.dumps(question), file=self.process.stdin, flush=True)
        if not (answer := self.process.stdout.readline()):
            raise RuntimeError(f"{self.process.args[1]} ended with {self.process.wait()}; its message is above")
        return json.loads(answer)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()


@dataclass
class System:
    """A running sidecar, if it has one, with its Redis servers and the sink that counts its spans."""

    server: Server | None
    redis: list[RedisServer]
    sink: Program
    spans_per_call: int
    spans_due: int = 0

    def address(self, via):
        """Where the load reaches it."""
        if not self.server:
            return f"127.0.0.1:{self.redis[0].port}"
        return (self.server.http if via.endswith("http") else self.server).address

    def cpu_seconds(self):
        """The CPU time so far of the sidecar with its children, and of Redis."""
        return _cpu_seconds(_family(self.server)), _cpu_seconds(p for each in self.redis for p in _family(each))

    def memory_mb(self):
        return sum(process.memory_info().rss for process in _family(self.server)) / 1e6

    def check_spans(self):
        """Wait for the spans that are due. Any other number is an error."""
        with contextlib.suppress(TimeoutError):
            wait_until(lambda: self.sink.ask() >= self.spans_due, timeout=20)
        if (arrived := self.sink.ask()) != self.spans_due:
            raise RuntimeError(f"{arrived:,} spans arrived, not {self.spans_due:,}:\n{self.server.log()[-1000:]}")

    def empty(self):
        for server in self.redis:
            if server.client.role()[0] == b"master":
                server.client.flushall()


def _family(server):
    if not server:
        return []
    process = psutil.Process(server.process.pid)
    return [process, *process.children(recursive=True)]


def _cpu_seconds(processes):
    """The CPU time of these processes, and of their children that have ended."""
    # This is the clock that clock_getcpuclockid(3) gives, which Python lacks. /proc counts only hundredths of a second.
    return sum(time.clock_gettime(~process.pid << 3 | 2) + sum(process.cpu_times()[2:4]) for process in processes)


class Lab:
    """What suites measure with. `seconds` is the length of a timed run, and `round` counts the repeats."""

    def __init__(self, seconds, daprd, seed):
        self.seconds, self.daprd, self.seed, self.round = seconds, daprd, seed, 0
        self.sidecar_core, self.load_core = sorted(os.sched_getaffinity(0))[:2]
        self._stack = contextlib.ExitStack()
        self._kept = {}

    def pin(self):
        """Move this process to the load's core. What it starts stays there, except for sidecars."""
        os.sched_setaffinity(0, {self.load_core})

    def close(self):
        """Stop everything. The lab may be used again."""
        self._kept.clear()
        self._stack.close()

    def keep(self, key, make):
        """What `make` gave the first time that this key was asked for."""
        if key not in self._kept:
            self._kept[key] = make()
        return self._kept[key]

    def directory(self):
        return Path(self._stack.enter_context(tempfile.TemporaryDirectory(prefix="runvars-benchmark-")))

    def load(self):
        return self.keep("load", lambda: self._stack.enter_context(Program("load")))

    def driver(self, language, system):
        """That language's scenario driver, connected to the system."""

        def start():
            driver = self._stack.enter_context(Driver(language))
            driver.connect(address=system.server.address)
            return driver

        return self.keep((language, system.server.address), start)

    def redis(self, name):
        """The URL and servers of `replica`, `cluster`, or under any other name a lone Redis."""

        def start():
            kind = {"replica": Replicated, "cluster": Cluster}.get(name, RedisServer)
            started = self._stack.enter_context(kind(self.directory()))
            return started.url, [started] if kind is RedisServer else started.servers

        return self.keep(("redis", name), start)

    def system(self, kind="runvars", redis="shared"):
        """The running sidecar of that kind on that Redis."""

        def start():
            system = self.new_system(kind, redis)
            self._stack.enter_context(system.server or contextlib.nullcontext())
            return system

        return self.keep((kind, redis), start)

    def new_system(self, kind, redis="shared"):
        """A system whose sidecar the caller starts and stops."""
        (url, servers), directory = self.redis(redis), self.directory()
        collector = f"127.0.0.1:{free_port()}"
        sink = self._stack.enter_context(Program("sink", collector))
        sink.ask()
        env = _BATCHING | {"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"http://{collector}"}
        match kind:
            case "runvars":
                server, spans = Sidecar(directory, url, env=env), 1
            case "http":
                server, spans = Sidecar(directory, url, env=env, http=True), 1
            case "uncatalogued":  # It writes no notices, so there is no index or feed.
                launcher = without("execution.notices, execution.must_notice = notices, nil")
                server, spans = Sidecar(directory, url, "--namespace", kind, env=env, launcher=launcher), 1
            case "encrypted":
                server, spans = Sidecar(directory, url, *key_file(directory, "key"), "--namespace", kind, env=env), 1
            case "released":
                launcher = released_command(self.directory())
                server, spans = Sidecar(directory, url, "--namespace", kind, env=env, launcher=launcher), 1
            case "untraced":
                server, spans = Sidecar(directory, url), 0
            case "dapr":
                server, spans = Dapr(directory, self.daprd, servers[0].port, env), 1
            case "proxy":
                program = [build("benchmarks/go"), "proxy"]
                server, spans = Listener(directory, program, f"127.0.0.1:{servers[0].port}", env={}), 0
            case "textbook":
                server, spans = (
                    Listener(directory, [textbook_python(), "-m", "benchmarks.peers.textbook"], url, env=env),
                    2,
                )
            case "no sidecar":
                return System(None, servers, sink, 0)
            case "idle":
                server, spans = Listener(directory, [sys.executable, "-m", "benchmarks.peers.idle"], env={}), 0
        server.command = ["taskset", "--cpu-list", str(self.sidecar_core), *server.command]
        return System(server, servers, sink, spans)
