import pytest

from tests.faults import suite
from tests.faults.deployment import Deployment
from tests.faults.nemesis import FAULTS
from tests.faults.without import without
from tests.harness.keys import key_file


@pytest.mark.parametrize(
    ("topology", "is_encrypted"), [("standalone", True), ("sharded", False), ("sentinel", True), ("cluster", False)]
)
def test_nothing_is_lost_or_doubled_under_each_kind_of_fault(tmp_path, topology, is_encrypted):
    with Deployment(tmp_path, topology, *(key_file(tmp_path, "key") if is_encrypted else ())) as deployment:
        report = suite.run(deployment.start(), seed=1, faults=len(FAULTS[topology]))
    assert report.violations == []
    assert report.undecided < report.executions / 10
    assert report.mutations > 1000
    assert report.runs_reused > 5
    assert report.forks["ok"] > 0


def caught(wanted, directory, kinds, *arguments, **options):
    """Which of the wanted violations show. A fault may strike when no write is under way, so it gets several tries."""
    found = set()
    for seed in range(1, 7):
        (own := directory / str(seed)).mkdir()
        with Deployment(own, *arguments, **options) as deployment:
            report = suite.run(deployment.start(), seed, faults=len(kinds), kinds=kinds)
        found |= wanted & {kind for kind, _, _ in report.violations}
        if found == wanted:
            break
    return found


@pytest.mark.parametrize("hop", ["drop_replies_to_clients", "drop_replies_from_redis"])
def test_the_suite_catches_a_sidecar_without_deduplication(tmp_path, hop):
    wanted, launcher = {"not linearizable", "watch"}, without("or resends.settled(execution, command)")
    assert caught(wanted, tmp_path, [hop, hop], "standalone", launcher=launcher) == wanted


def test_the_suite_catches_a_batch_whose_writes_do_not_check_the_one_before(tmp_path):
    launcher = without("and record.text == found")
    assert caught({"not linearizable"}, tmp_path, ["drop_replies_to_clients"], "standalone", launcher=launcher)


def test_the_suite_catches_a_sidecar_that_does_not_wait_for_a_replica(tmp_path):
    assert caught({"STATE_LOST"}, tmp_path, ["fail_over"], "sentinel", "--durability", "none")
