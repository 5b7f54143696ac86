"""Fixtures for tests that list executions, and so need a namespace of their own."""

import pytest

from tests.harness.topologies import Cluster


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture(params=["standalone", "cluster"])
def start_own(request, start_sidecar, redis_server, execution):
    """Starts sidecars that have a namespace to themselves, on each topology."""
    url = request.getfixturevalue("cluster").url if request.param == "cluster" else redis_server.url
    return lambda *flags: start_sidecar("--namespace", execution, *flags, redis_url=url)
