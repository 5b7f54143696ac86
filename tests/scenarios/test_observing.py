"""Looking at a run a part at a time, and evaluating as an observer."""

from tests.scenarios.runner import failure, raw


def test_max_variables_ends_a_read_early_and_says_so_only_if_more_were_there(driver):
    for name in "abc":
        driver.increment(name=name)
    found = [driver.read(max_variables=most) for most in (2, 3)]
    assert [([each.name for each in it.variables], it.truncated) for it in found] == [
        (["a", "b"], True),
        (["a", "b", "c"], None),
    ]


def test_after_child_skips_whole_subtrees(driver):
    for scope in ([], ["a"], ["a", "z"], ["b"]):
        driver.increment(name="n", scope=scope, local=True)

    def scopes(**fields):
        return [each.scope for each in driver.read(include_descendants=True, **fields).variables]

    assert scopes() == [None, ["a"], ["a", "z"], ["b"]]
    assert scopes(after_child="") == [["a"], ["a", "z"], ["b"]]
    assert scopes(after_child="a") == [["b"]]


def test_before_revision_bounds_history_in_either_direction(driver):
    for _ in range(5):
        driver.increment(name="n")

    def revisions(**fields):
        return [event.revision for event in driver.history(**fields).events or ()]

    assert revisions(after_revision=1, before_revision=4) == [2, 3]
    assert revisions(before_revision=4, newest_first=True) == [3, 2, 1]
    assert revisions(before_revision=0) == []


def test_max_changes_counts_what_it_leaves_out(driver):
    driver.apply(mutations=[{"op": "increment", "name": name} for name in "abc"])
    (event,) = driver.history(max_changes=2, filter={"names": ["c"]}).events
    assert ([change.name for change in event.changes], event.changes_left_out) == (["a", "b"], 1)


def test_an_evaluation_that_peeks_reads_no_secret_and_sees_a_completed_run(driver):
    driver.set(name="key", value=raw(1), secret=True)
    driver.set(name="n", value=raw(2))
    assert failure(driver.evaluate, value={"expression": "vars.key"}, peek=True).reason == "PERMISSION_DENIED"
    driver.lifecycle(lifecycle="COMPLETED", keep_history_ms=3_600_000)
    assert driver.evaluate(value={"expression": "vars.n * 2"}, peek=True).value_json == "4"
    assert failure(driver.evaluate, value={"expression": "vars.n"}).reason == "EXECUTION_COMPLETED"
