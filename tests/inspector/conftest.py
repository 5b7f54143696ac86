"""One sidecar, inspector and browser page, which all the inspector's tests share."""

import re
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from runvars import Client
from tests.harness.inspector import Inspector, chromium
from tests.harness.proxy import Proxy
from tests.harness.sidecar import Sidecar

expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def own_sidecar(redis_server, tmp_path_factory):
    """One whose list has only these tests' runs, and whose history is soon trimmed."""
    flags = "--namespace", "inspector", "--max-history-bytes", "128KiB"
    with Sidecar(tmp_path_factory.mktemp("sidecar"), redis_server.url, *flags) as server:
        yield server


@pytest.fixture(scope="package")
def client(own_sidecar):
    with Client(own_sidecar.address, caller="worker-1") as client:
        yield client


@pytest.fixture
def run(client, execution):
    return client.execution(execution)


@pytest.fixture(scope="package")
def proxy(own_sidecar):
    """The inspector's way to the sidecar."""
    with Proxy(own_sidecar.address) as proxy:
        yield proxy


@pytest.fixture(scope="package")
def inspector(proxy, tmp_path_factory):
    options = "--address", proxy.address, "--trace-url", "http://traces.test/{trace_id}?span={span_id}"
    with Inspector(tmp_path_factory.mktemp("inspector"), "ui", *options) as server:
        yield server
        assert "Traceback" not in server.log()


@pytest.fixture(scope="package")
def browser():
    """Playwright keeps an event loop running in this thread, so it must not outlast these tests."""
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="package")
def shared_page(browser, inspector):
    page = browser.new_context().new_page()
    page.goto(inspector.link)
    expect(page).not_to_have_url(re.compile("token"))
    return page


@pytest.fixture
def page(shared_page):
    """The page, which must throw nothing, break no rule of its policy, and call nothing but the inspector."""
    faults, origin = [], shared_page.url.partition("#")[0]
    listeners = {
        "pageerror": lambda error: faults.append(error),
        "console": lambda message: "Failed to load resource" in message.text or faults.append(message.text),
        "request": lambda request: request.url.startswith(origin) or faults.append(request.url),
    }
    for event, listener in listeners.items():
        shared_page.on(event, listener)
    yield shared_page
    for event, listener in listeners.items():
        shared_page.remove_listener(event, listener)
    assert faults == []


@pytest.fixture
def visit(page, inspector, execution):
    """Goes to a view, by default of this test's execution."""
    return lambda view, **parameters: page.goto(
        f"{inspector.origin}/#/{view}?{urlencode({'id': execution} | parameters if view else parameters)}"
    )
