"""Whole workflow runs, from Go: runvars against Dapr, and against plain Redis as the limit."""

from functools import partial

from benchmarks.rows import Comparison
from benchmarks.suites import compare, wide

INPUT_BYTES, MESSAGE_BYTES = 5000, 600
AT_ONCE = (1, 16, 64)
LENGTH = 3
"""Each run takes this many times --seconds, so that waiting for its last callers counts for little."""

SAME_WORK, OTHERS = ("Dapr", "Dapr, backing off"), ("Dapr, no shared total", "Redis with no sidecar")


def rows(lab):
    options = {"payloads": partial(wide.payloads, lab, INPUT_BYTES), "seconds": LENGTH * lab.seconds}
    for at_once in AT_ONCE:
        comparisons = [
            *(Comparison("rate", "runvars", peer, at_least=1.25 if at_once == 1 else 2) for peer in SAME_WORK),
            *(Comparison("cpu_us", "runvars", peer, at_most=None if at_once == 1 else 0.5) for peer in SAME_WORK),
            *(Comparison("rate", "runvars", peer) for peer in OTHERS),
            Comparison("rate", "runvars, a call for each write", "Dapr"),
        ]
        yield compare.row(lab, "orders", f"order, {at_once} at once", comparisons, "order", at_once, **options)

    options = options | {"payloads": partial(wide.payloads, lab, MESSAGE_BYTES)}
    for at_once in AT_ONCE:
        comparisons = [
            Comparison("rate", "runvars", "Dapr", at_least=1.25 if at_once == 1 else 2),
            Comparison("cpu_us", "runvars", "Dapr"),
            Comparison("rate", "runvars", "Redis with no sidecar"),
        ]
        name = f"conversation, {at_once} at once"
        yield compare.row(lab, "conversations", name, comparisons, "conversation", at_once, **options)
