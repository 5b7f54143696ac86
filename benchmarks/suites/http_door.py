"""The HTTP door against Dapr's HTTP state API, and against the sidecar's own stock gRPC stub."""

import json
from functools import partial

from benchmarks.rows import Comparison
from benchmarks.suites import compare, wide

OURS, CONNECT, DAPR, STUB = "runvars, HTTP", "runvars, Connect JSON", "Dapr, HTTP", "runvars, stock stub"
LARGE = ("100 KB", "1 MB")
LARGE_CALLERS = 6
"""Many more writers of 1 MB would pass an execution's share of memory, and this load does not retry."""


def _edits(values):
    """The edits that callers make in turn, with these values. None lets its variable grow for long."""
    appends, empty = [("append", "list", value) for value in values], ("set", "list", [])
    return {
        "append or empty": [*appends[:2], empty, *appends[2:], empty],
        "merge": [("merge", "object", {"key": value}) for value in values],
        "set at a path": [("set", "order.customer.note", value) for value in values],
    }


def _calls(lab, name, size):
    values = [json.loads(payload) for payload in wide.payloads(lab, size)]
    return [[{"op": op, "name": at, "value": value}] for op, at, value in _edits(values)[name]]


def rows(lab):
    def row(name, subject, peers, *load, **options):
        return compare.row(lab, "http", name, [Comparison("rate", subject, peer) for peer in peers], *load, **options)

    targets = [Comparison("rate", OURS, DAPR, at_least=1), Comparison("rate", OURS, STUB, at_least=3)]
    for work in ("set", "read"):
        yield compare.row(lab, "http", f"{work}, 64 callers", targets, work, 64)
        yield compare.row(lab, "http", f"{work}, 64 callers on 64 executions", targets, work, 64, 64)
        yield row(f"{work}, 1 caller", OURS, (DAPR, STUB), work, 1)
        yield row(f"{work} as Connect JSON, 64 callers", CONNECT, (DAPR, STUB), work, 64)
        for label in LARGE:
            payloads = partial(wide.payloads, lab, wide.SIZES[label])
            yield row(f"{work}, {label}", OURS, (DAPR, STUB), work, LARGE_CALLERS, payloads=payloads)
            yield row(f"{work} as Connect JSON, {label}", CONNECT, (DAPR, STUB), work, LARGE_CALLERS, payloads=payloads)

    for work in ("increment", "append", "merge"):
        yield row(f"{work}, 64 callers on 1 variable", OURS, (DAPR, STUB), work, 64)
    calls = partial(_calls, lab, "set at a path", wide.USUAL_SIZE)
    yield row("set at a path, 64 callers on 1 variable", OURS, [STUB], "edit", 64, calls=calls)
    for label in LARGE:
        for name in _edits([]):
            calls = partial(_calls, lab, name, wide.SIZES[label])
            yield row(f"{name}, {label}", OURS, [STUB], "edit", LARGE_CALLERS, calls=calls)
