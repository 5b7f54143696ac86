"""Settings for all the tests, and the servers that they share."""

import itertools
import os
import signal
import uuid

import pytest
from hypothesis import HealthCheck, settings

from tests.core.run import Run
from tests.harness.audit import faults_in
from tests.harness.processes import ToolMissing
from tests.harness.redis_server import RedisServer
from tests.harness.sidecar import Sidecar

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# A background job ignores Ctrl-C, and so would every process that the tests start and interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(items):
    """Tests that ask for extra time go first, so that no worker is left alone with one at the end."""
    items.sort(key=lambda item: item.get_closest_marker("timeout") is None)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """A missing toolchain skips a test and says why, except in CI, where it fails."""
    report = yield
    if call.excinfo and call.excinfo.errisinstance(ToolMissing) and not os.environ.get("CI"):
        report.outcome, report.longrepr = "skipped", (str(item.path), 0, f"Skipped: {call.excinfo.value}")
    return report


@pytest.fixture(scope="session")
def redis_server(tmp_path_factory):
    """The Redis that tests share. Start your own to disturb it."""
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server
        assert faults_in(server.client) == []


@pytest.fixture(scope="session")
def sidecar(redis_server, tmp_path_factory):
    """The sidecar that tests share, with default settings and the HTTP door."""
    with Sidecar(tmp_path_factory.mktemp("sidecar"), redis_server.url, http=True) as server:
        yield server
        assert "Traceback" not in server.log()


@pytest.fixture
def stub(sidecar):
    return sidecar.stub


@pytest.fixture
def execution():
    """An id that no other test uses."""
    return f"test-{uuid.uuid4()}"


@pytest.fixture
def run(stub, execution):
    return Run(stub, execution)


@pytest.fixture
def start_redis(tmp_path):
    """Starts a Redis of this test's own, with the given options."""
    servers = []

    def start(*options, **keywords):
        servers.append(RedisServer(tmp_path / f"redis-{len(servers)}", *options, **keywords))
        return servers[-1].start()

    yield start
    for server in servers:
        server.kill()


@pytest.fixture
def start_sidecar(redis_server, tmp_path):
    """Starts a sidecar of this test's own, with the given flags, on the shared Redis unless told another."""
    servers, numbers = [], itertools.count()

    def start(*flags, redis_url=redis_server.url, wait=True, **keywords):
        servers.append(Sidecar(tmp_path / f"sidecar-{next(numbers)}", redis_url, *flags, **keywords))
        return servers[-1].start(wait)

    yield start
    for server in servers:
        server.kill()
