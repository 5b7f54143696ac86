"""Runs each scenario through every language's driver, directly or behind a proxy or a relay."""

import pytest

from tests.harness.proxy import Proxy
from tests.harness.sidecar import Sidecar
from tests.scenarios.relay import Relay, grpc_server
from tests.scenarios.runner import LANGUAGES, SHORT_RUN, Driver


@pytest.fixture(params=LANGUAGES)
def language(request):
    return request.param


@pytest.fixture(scope="session")
def running_drivers():
    """Each language's driver, kept between scenarios because some take a second to start."""
    drivers = {}
    yield drivers
    for driver in drivers.values():
        driver.stop()


@pytest.fixture
def driver(language, running_drivers, sidecar, execution):
    """A driver with a new client of the shared sidecar. Its steps go to an execution of this test's own."""
    if language not in running_drivers:
        running_drivers[language] = Driver(language, SHORT_RUN)
    driver = running_drivers[language]
    driver.execution = execution
    driver.connect(address=sidecar.address)
    yield driver
    if driver.awaiting:
        running_drivers.pop(language).stop()


@pytest.fixture
def proxy(driver, sidecar):
    """A proxy through which the driver has an open stream to the shared sidecar."""
    with Proxy(sidecar.address) as proxy:
        driver.connect(address=proxy.address)
        driver.read()
        yield proxy


@pytest.fixture
def behind_relay(sidecar):
    """The sidecar that `relay` leads to. A module that needs another overrides this."""
    return sidecar


@pytest.fixture
def relay(driver, behind_relay):
    """A relay between the driver and a sidecar."""
    relay = Relay(behind_relay.address)
    with grpc_server(relay.handler) as address:
        driver.connect(address=address, timeout_ms=100_000)
        yield relay


@pytest.fixture(scope="session")
def mortal_sidecar(redis_server, tmp_path_factory):
    """A sidecar that scenarios may restart, with room for so few calls that it often answers OVERLOADED."""
    with Sidecar(tmp_path_factory.mktemp("mortal"), redis_server.url, "--max-pending-calls", "32") as server:
        yield server


@pytest.fixture
def stored(stub, execution):
    """A variable's text, or None, read past the client under test."""

    def read(name):
        variables = stub.Read(context={"execution": execution}, names=[name]).variables
        return variables[0].value_json if variables else None

    return read
