"""Fixtures that start the released sidecar."""

import pytest

from tests.harness.released import released_command


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    return released_command(tmp_path_factory.mktemp("released"))


@pytest.fixture
def start_released(released, start_sidecar):
    """Starts a sidecar of the release that wrote format 1."""
    return lambda *flags, **keywords: start_sidecar(*flags, launcher=released, **keywords)
