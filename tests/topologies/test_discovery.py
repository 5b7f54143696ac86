"""Finding the primaries, when those that are asked are of no help."""

import asyncio
import socket

import pytest

from runvars_sidecar.store.redis.connection import Connector, Credentials, parse_url
from runvars_sidecar.store.redis.topology import Topology, Undiscovered


def test_a_silent_sentinel_is_named_with_a_cause():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        topology = Topology(Connector(parse_url(f"redis+sentinel://{address}/main"), Credentials(), Credentials()))
        with pytest.raises(Undiscovered, match=f"{address}: no answer"):
            asyncio.run(topology.discover(doubt=False))
