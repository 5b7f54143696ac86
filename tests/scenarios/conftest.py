import pytest

from tests.harness.proxy import Proxy
from tests.scenarios.runner import LANGUAGES, Driver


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
        running_drivers[language] = Driver(language)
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
def stored(stub, execution):
    """A variable's text, or None, read past the client under test."""

    def read(name):
        variables = stub.Read(context={"execution": execution}, names=[name]).variables
        return variables[0].value_json if variables else None

    return read
