"""Which variable nodes of a pipeline more than one source can reach."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from runvars_sidecar.model.errors import Reason, Refusal, quoted
from runvars_sidecar.model.limits import REPLY_BYTES, reply_too_large

_SOURCES_AT_ONCE = 2048
_FIELD_BYTES = 2
"""The least that a string costs in a reply, besides its text."""


@dataclass(frozen=True, slots=True)
class Verdict:
    """What CheckGraph answers. Everything in it is sorted."""

    shared: dict[str, list[str]]
    """The sources of each variable node that has several."""
    duplicate_names: list[str]


def check_graph(nodes: Iterable[tuple[str, str]], edges: Iterable[tuple[str, str]]) -> Verdict:
    """Judge a graph of (id, the name it defines or "") and (source, target). Cycles are allowed."""
    defines: dict[str, str] = {}
    for node, name in nodes:
        if not node or node in defines:
            fault = f"Two nodes have the id {quoted(node)}" if node else "A node has no id"
            raise Refusal(Reason.INVALID_REQUEST, f"{fault}; give each node its own.")
        defines[node] = name
    ids = sorted(defines)
    number = {node: index for index, node in enumerate(ids)}
    parents: list[list[int]] = [[] for _ in ids]
    for source, target in edges:
        for end in (source, target):
            if end not in number:
                raise Refusal(Reason.INVALID_REQUEST, f"An edge names {quoted(end)}, which is not among the nodes.")
        parents[number[target]].append(number[source])

    reaching: dict[str, list[str]] = {}
    size = 0
    for index, origin in _sources_of([number[node] for node in ids if defines[node]], parents):
        sources = reaching.setdefault(ids[index], [])
        sources.append(ids[origin])
        if len(sources) > 1:
            size += len(sources[-1]) + _FIELD_BYTES
            if size > REPLY_BYTES:
                raise reply_too_large(size)
    shared = {node: sources for node, sources in sorted(reaching.items()) if len(sources) > 1}
    counts = Counter(filter(None, defines.values()))
    return Verdict(shared, sorted(name for name, count in counts.items() if count > 1))


def _sources_of(wanted: Sequence[int], parents: Sequence[Sequence[int]]) -> Iterator[tuple[int, int]]:
    """Each wanted node with each other node that is a source and reaches it. A node's sources come in ascending order.

    A set of sources is an integer's bits. They go through the graph a block at a time, which bounds each set's size.
    """
    is_wanted = set(wanted)
    sources: list[int] = []
    inner: list[list[int]] = []
    for component in _components(wanted, parents):
        if parents[component[0]]:
            inner.append(component)
        else:
            sources += component
    sources.sort()
    # A component's first node stands for it. An edge within one only adds a set to itself.
    children: dict[int, list[int]] = {}
    leader = {node: component[0] for component in inner for node in component}
    for node, first in leader.items():
        for parent in parents[node]:
            children.setdefault(leader.get(parent, parent), []).append(first)
    order = [(component[0], [node for node in component if node in is_wanted]) for component in inner]

    for start in range(0, len(sources), _SOURCES_AT_ONCE):
        block = sources[start : start + _SOURCES_AT_ONCE]
        reach = [0] * len(parents)
        for bit, source in enumerate(block):
            for child in children.get(source, ()):
                reach[child] |= 1 << bit
        for first, members in order:
            if found := reach[first]:
                for child in children.get(first, ()):
                    reach[child] = reach[child] | found if reach[child] else found
                reach[first] = 0
                for node in members:
                    yield from ((node, block[bit]) for bit in _set_bits(found))


def _set_bits(number: int) -> Iterator[int]:
    digits, at = bin(number)[:1:-1], -1
    while (at := digits.find("1", at + 1)) >= 0:
        yield at


def _components(roots: Sequence[int], parents: Sequence[Sequence[int]]) -> Iterator[list[int]]:
    """Tarjan's strongly connected components among the roots' ancestors, each after all that lead to it."""
    finished = len(parents) + 1
    low = [0] * len(parents)
    pending: list[int] = []
    for root in roots:
        if low[root]:
            continue
        pending.append(root)
        low[root] = 1
        path = [(root, 1, iter(parents[root]))]
        while path:
            node, depth, unvisited = path[-1]
            for parent in unvisited:
                if not low[parent]:
                    pending.append(parent)
                    low[parent] = len(pending)
                    path.append((parent, len(pending), iter(parents[parent])))
                    break
                low[node] = min(low[node], low[parent])
            else:
                path.pop()
                if low[node] == depth:
                    component = pending[depth - 1 :]
                    del pending[depth - 1 :]
                    for member in component:
                        low[member] = finished
                    yield component
                else:
                    low[path[-1][0]] = min(low[path[-1][0]], low[node])
