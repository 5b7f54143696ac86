import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runvars_sidecar.model.graph import check_graph
from tests.harness.stub import reason_of

IDS = st.sampled_from("abcdefgh")


def check(stub, nodes, edges):
    return stub.CheckGraph(
        nodes=[{"id": node, "defines": name} for node, name in nodes],
        edges=[{"source": source, "target": target} for source, target in edges],
    )


def reached_from(node, edges):
    reached = {node}
    while more := {target for source, target in edges if source in reached} - reached:
        reached |= more
    return reached


@settings(max_examples=200)
@given(
    st.lists(st.sampled_from(["", "x", "y", "z"]), min_size=8, max_size=8), st.lists(st.tuples(IDS, IDS), max_size=12)
)
def test_the_verdict_is_that_of_a_search_from_each_source(sidecar, names, edges):
    nodes = list(zip("hgfedcba", names, strict=True))
    sources = sorted(set("abcdefgh") - {target for _, target in edges})
    reaching = [(node, [s for s in sources if node in reached_from(s, edges)]) for node, name in sorted(nodes) if name]
    shared = [(node, found) for node, found in reaching if len(found) > 1]
    reply = check(sidecar.stub, nodes, edges)
    assert [(each.node, list(each.sources)) for each in reply.shared] == shared
    assert reply.must_run_serially == bool(shared)
    assert list(reply.duplicate_names) == [name for name in "xyz" if names.count(name) > 1]


def test_a_long_cycle_behind_many_sources_is_judged(stub):
    count = 20_000
    nodes = [(f"{kind}{n}", "") for kind in "sc" for n in range(count)] + [("v", "x")]
    edges = [edge for n in range(count) for edge in ((f"s{n}", f"c{n}"), (f"c{n}", f"c{(n + 1) % count}"))]
    (shared,) = check(stub, nodes, [*edges, ("c0", "v")]).shared
    assert list(shared.sources) == sorted(f"s{n}" for n in range(count))


def test_a_graph_with_many_sources_and_many_branches_takes_little_memory():
    count = 12_000
    nodes = [(f"{kind}{n}", "") for kind in "sb" for n in range(count)] + [("hub", ""), ("v", "x")]
    edges = [(a, b) for n in range(count) for a, b in ((f"s{n}", "hub"), ("hub", f"b{n}"), (f"s{n}", f"b{n}"))]
    edges += [(f"b{n}", "v") for n in range(count)]
    tracemalloc.start()
    try:
        assert len(check_graph(nodes, edges).shared["v"]) == count
        assert tracemalloc.get_traced_memory()[1] < count * count // 8
    finally:
        tracemalloc.stop()


def test_a_verdict_too_large_for_a_reply_is_refused(stub):
    nodes = [(f"{kind}{n}", kind.strip("s")) for kind in "sv" for n in range(2000)] + [("hub", "")]
    edges = [edge for n in range(2000) for edge in ((f"s{n}", "hub"), ("hub", f"v{n}"))]
    assert reason_of(check, stub, nodes, edges) == "LIMIT_EXCEEDED"


@pytest.mark.parametrize(("ids", "edges"), [(["a", "a"], []), ([""], []), (["a"], [("a", "b")])])
def test_a_malformed_graph_is_refused(stub, ids, edges):
    assert reason_of(check, stub, [(node, "") for node in ids], edges) == "INVALID_REQUEST"
