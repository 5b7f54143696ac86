from tests.scenarios.drivers import python


def command():
    return [*python.command(), "--asyncio"]
