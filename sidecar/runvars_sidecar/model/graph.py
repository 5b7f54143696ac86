"""Which variable nodes of a pipeline more than one source can reach."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from runvars_sidecar.model.errors import Reason, Refusal, quoted
from runvars_sidecar.model.limits import REPLY_BYTES, reply_too_large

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

    shared, size = {}, 0
    for index, sources in _sources_of([number[node] for node in ids if defines[node]], parents):
        if len(sources) > 1:
            shared[ids[index]] = names = [ids[source] for source in sources]
            size += sum(map(len, names)) + _FIELD_BYTES * len(names)
            if size > REPLY_BYTES:
                raise reply_too_large(size)
    counts = Counter(filter(None, defines.values()))
    return Verdict(dict(sorted(shared.items())), sorted(name for name, count in counts.items() if count > 1))


def _sources_of(wanted: Sequence[int], parents: Sequence[Sequence[int]]) -> Iterator[tuple[int, list[int]]]:
    """Each wanted node with the sources that reach it, in ascending order.

    A set of sources is an integer's bits, so an edge costs a machine word for every 30 sources. A set is dropped
    once every edge out of its node has been followed.
    """
    is_wanted = set(wanted)
    components = list(_components(wanted, parents))
    uses = Counter(parent for component in components for node in component for parent in parents[node])
    sources: list[int] = []
    reach: dict[int, int] = {}

    def bits(node: int) -> int:
        # A source keeps its bit's position, negated, since many single high bits would take quadratic memory.
        found = reach.get(node, 0)
        return 1 << ~found if found < 0 else found

    for component in components:
        if not parents[component[0]]:
            reach[component[0]] = ~len(sources)
            sources.append(component[0])
            continue
        found = 0
        for node in component:
            for parent in parents[node]:
                found = found | bits(parent) if found else bits(parent)
                uses[parent] -= 1
                if not uses[parent]:
                    reach.pop(parent, None)
        reach.update((node, found) for node in component if uses[node])
        if found.bit_count() > 1:
            yield from (
                (node, sorted(sources[bit] for bit in _set_bits(found))) for node in component if node in is_wanted
            )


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
