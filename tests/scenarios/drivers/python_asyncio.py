"""Launches the driver of the asyncio client."""

from tests.scenarios.drivers import python


def command():
    return [*python.command(), "--asyncio"]
