"""Collectors to export to, and a Telemetry that runs in the test's own process."""

import os
import socket

import pytest

from runvars_sidecar.telemetry import Telemetry
from tests.harness.collector import Collector


@pytest.fixture
def collector():
    with Collector() as collector:
        yield collector


@pytest.fixture(params=["grpc", "http/protobuf"])
def protocol(request):
    return request.param


@pytest.fixture
def dead_endpoint():
    """A port that is ours and refuses connections."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture
def make_telemetry(monkeypatch, collector):
    """Makes a Telemetry in this process from exactly the given OTEL_* variables. It closes before `collector` does."""
    made = []

    def make(env, trace_values=False):
        for variable in [variable for variable in os.environ if variable.startswith("OTEL_")]:
            monkeypatch.delenv(variable)
        for variable, value in env.items():
            monkeypatch.setenv(variable, value)
        made.append(Telemetry("shop", trace_values))
        return made[-1]

    yield make
    for telemetry in made:
        telemetry.close(0.2)
