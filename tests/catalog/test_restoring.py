"""Redis goes back to a backup while a sidecar is carrying notices to the catalog."""

import pytest

from tests.catalog.test_feed import Feed, shown
from tests.core.run import Run
from tests.harness.processes import wait_until
from tests.harness.proxy import Proxy


class Restorer(Proxy):
    """Takes a backup just before the catalog hears of the run "backed-up".

    From then on it loses the first request that has all the texts in `fatal`, and all that follows, until `restore`.
    """

    def __init__(self, redis, fatal):
        super().__init__(f"127.0.0.1:{redis.port}")
        self._redis, self._fatal = redis.client, fatal
        self._backup, self.is_down = None, False

    def translators(self):
        return self._pass_on, bytes

    def _pass_on(self, request):
        if self._backup is None and b":catalog" in request and b"backed-up" in request:
            self._backup = {key: self._redis.dump(key) for key in self._redis.scan_iter()}
        elif self._backup and all(text in request for text in self._fatal):
            self.is_down = True
        return b"" if self.is_down else request

    def restore(self):
        self._redis.flushall()
        for key, dumped in self._backup.items():
            self._redis.restore(key, 3_600_000, dumped)
        self._backup, self.is_down = {}, False
        self.cut()


def listed(stub):
    return [each.id for each in stub.ListExecutions().executions]


@pytest.fixture
def redis(start_redis):
    return start_redis()


def check_the_catalog_has_just_what_the_backup_has(stub):
    wait_until(lambda: listed(stub), "the catalog to hear of a run", 20)
    assert listed(stub) == ["backed-up"]
    Run(stub, "last").record("completed")
    assert shown(Feed(stub, from_oldest=True).take(2)) == [("backed-up", "COMPLETED", 1), ("last", "COMPLETED", 1)]


def test_a_notice_that_was_carried_before_the_restore_is_carried_again(redis, start_sidecar):
    with Restorer(redis, [b":outbox"]) as proxy:
        stub = start_sidecar(redis_url=f"redis://{proxy.address}").stub
        assert listed(stub) == []
        Run(stub, "backed-up").record("completed")
        wait_until(lambda: proxy.is_down)
        proxy.restore()
        check_the_catalog_has_just_what_the_backup_has(stub)


def test_a_notice_from_after_the_backup_does_not_reach_the_restored_catalog(redis, start_sidecar):
    with Restorer(redis, [b":catalog", b"undone"]) as proxy:
        stub = start_sidecar(redis_url=f"redis://{proxy.address}").stub
        assert listed(stub) == []
        Run(stub, "backed-up").record("completed")
        wait_until(lambda: listed(stub))
        Run(stub, "undone").record("completed")
        wait_until(lambda: proxy.is_down)
        proxy.restore()
        check_the_catalog_has_just_what_the_backup_has(stub)
