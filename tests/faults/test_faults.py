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


@pytest.mark.parametrize("hop", ["drop_replies_to_clients", "drop_replies_from_redis"])
def test_the_suite_catches_a_sidecar_without_deduplication(tmp_path, hop):
    launcher = without("or resends.settled(execution, command)")
    with Deployment(tmp_path, "standalone", launcher=launcher) as deployment:
        report = suite.run(deployment.start(), seed=1, faults=2, kinds=[hop])
    assert {"not linearizable", "watch"} <= {kind for kind, _, _ in report.violations}


def test_the_suite_catches_a_batch_whose_writes_do_not_check_the_one_before(tmp_path):
    with Deployment(tmp_path, "standalone", launcher=without("and record.text == found")) as deployment:
        report = suite.run(deployment.start(), seed=1, faults=1, kinds=["drop_replies_to_clients"])
    assert "not linearizable" in {kind for kind, _, _ in report.violations}


def test_the_suite_catches_a_sidecar_that_does_not_wait_for_a_replica(tmp_path):
    with Deployment(tmp_path, "sentinel", "--durability", "none") as deployment:
        report = suite.run(deployment.start(), seed=1, faults=1, kinds=["fail_over"])
    assert "STATE_LOST" in {kind for kind, _, _ in report.violations}
