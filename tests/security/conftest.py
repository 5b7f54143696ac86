"""Fixtures for sidecars that share a namespace and have no key, one key, or a rotated one."""

import pytest

from tests.harness.keys import key_file
from tests.harness.sidecar import Sidecar


def _sidecar_with(keys, redis_server, factory):
    folder = factory.mktemp("sealing")
    with Sidecar(folder, redis_server.url, "--namespace", "sealed", *(key_file(folder, *keys) if keys else ())) as it:
        yield it
        assert "Traceback" not in it.log()


@pytest.fixture(scope="session")
def keyless(redis_server, tmp_path_factory):
    """A sidecar in the namespace of the next two, before encryption was turned on."""
    yield from _sidecar_with([], redis_server, tmp_path_factory)


@pytest.fixture(scope="session")
def sealing(redis_server, tmp_path_factory):
    yield from _sidecar_with(["old"], redis_server, tmp_path_factory)


@pytest.fixture(scope="session")
def rotated(redis_server, tmp_path_factory):
    yield from _sidecar_with(["new", "old"], redis_server, tmp_path_factory)
